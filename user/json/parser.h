/* SPDX-License-Identifier: MIT */
/*
 * Parses JSON with yajl. All of the project's JSON is read here.
 *
 * json_parse reads a small text whole. A file of any size is fed to a `struct json_parser` in
 * pieces, and a visitor chooses which of its values to have as nodes, one at a time.
 *
 * Every error names its line. The parser refuses some text that yajl would let pass, because it
 * would be misread: invalid UTF-8, half of a surrogate pair, a key that has a NUL, and a key that
 * comes twice in a collected object.
 */
#ifndef SPANBPF_JSON_PARSER_H
#define SPANBPF_JSON_PARSER_H

#include "json/node.h"

/* The longest text of a value that is collected, and of any one string. */
#define JSON_VALUE_BYTES_MAX (16UL << 20)
/* The longest escape, which is a surrogate pair. */
#define JSON_ESCAPE_BYTES_MAX 12

/*
 * Parses a text that is exactly one value. The caller frees the result, which is NULL on failure.
 */
struct json_node *json_parse(const char *text, size_t length, struct error *error);

enum json_choice {
	JSON_COLLECT, /* pass the whole value to `take` */
	JSON_ENTER,   /* for an array or object: call `choose` for each member, and then `leave` */
	JSON_SKIP,
};

/* A callback stops the parser by returning -1. A node is valid only during the call. */
struct json_visitor {
	/* Returns an enum json_choice for a value that begins, by its key, type and line. */
	int (*choose)(void *context, const struct json_node *start, struct error *error);
	int (*take)(void *context, const struct json_node *value, struct error *error);
	int (*leave)(void *context, struct error *error);
	void *context;
};

enum json_progress {
	JSON_FAILED = -1, /* the visitor failed, or the parser refused valid syntax */
	JSON_MALFORMED,	  /* the error says where and why, and the caller adds the remedy */
	JSON_UNFINISHED,
	JSON_FINISHED, /* a top-level value has ended; the next piece starts another */
};

/* Text for the parser. */
struct json_piece {
	const char *text;
	size_t length; /* at least JSON_ESCAPE_BYTES_MAX, unless it is the last piece */
	size_t line;   /* of text[0] */
	bool is_last;
};

/* The visitor must outlive the parser. */
struct json_parser *json_parser_new(const struct json_visitor *visitor, struct error *error);
void json_parser_free(struct json_parser *parser);

/*
 * Parses the start of a piece, up to the end of a line at most, and sets `*used` to the number of
 * bytes parsed. The caller offers the rest again. After a failure, the parser can only be freed.
 */
enum json_progress json_parser_feed(struct json_parser *parser, struct json_piece piece,
				    size_t *used, struct error *error);

/*
 * A good length for the next piece. yajl scans an unfinished string from its start with every
 * piece, so the pieces must grow with the string, or a long string would take quadratic time.
 */
size_t json_parser_wanted(const struct json_parser *parser);

#endif
