/* SPDX-License-Identifier: MIT */
/* Reads a saved file in parts as UTF-8 text, even if it is gzipped, has a BOM or is UTF-16. */
#ifndef SPANBPF_FORMAT_READ_INPUT_H
#define SPANBPF_FORMAT_READ_INPUT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* The most that must be buffered at once: one span of JSON, or one folded line. */
#define INPUT_ITEM_BYTES_MAX (16UL << 20)

struct input {
	const char *text; /* the buffered text; not NUL-terminated */
	size_t length;
	size_t line; /* of text[0], from 1 */
	bool ended;  /* nothing follows the buffered text */
	bool cut;    /* a gzip stream or a UTF-16 character stopped in the middle */
	struct input_decoder *decoder;
};

/* Takes over the descriptor, even on failure. */
int input_open(struct input *input, int descriptor, struct error *error);
void input_close(struct input *input);

/* Reads until `length` bytes are buffered or the input has ended. This may move `text`. */
int input_want(struct input *input, size_t length, struct error *error);
void input_consume(struct input *input, size_t length);
/* Skips blanks. Afterwards some text is buffered, unless the input has ended. */
int input_skip_blanks(struct input *input, struct error *error);

size_t input_count_lines(const char *text, size_t length);

#endif
