/* SPDX-License-Identifier: MIT */
/* A saved file as UTF-8 text, whether it is gzipped, has a BOM or is UTF-16. It is read in parts.
 */
#ifndef SPANBPF_FORMAT_READ_INPUT_H
#define SPANBPF_FORMAT_READ_INPUT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* The most that must be in hand at once: one span of JSON, or one folded line. */
#define INPUT_ITEM_BYTES_MAX (16UL << 20)

struct input {
	const char *text; /* what is in hand; not NUL-terminated */
	size_t length;
	size_t line; /* of text[0], from 1 */
	bool ended;  /* there is nothing after what is in hand */
	bool cut;    /* a gzip stream or a UTF-16 character stopped in the middle */
	struct input_source *source;
};

/* Takes over the descriptor, even on failure. */
int input_open(struct input *input, int descriptor, struct error *error);
void input_close(struct input *input);

/* Reads until `length` bytes are in hand or the input has ended. May move `text`. */
int input_want(struct input *input, size_t length, struct error *error);
void input_consume(struct input *input, size_t length);
/* Skips blanks. Afterwards something is in hand, unless the input has ended. */
int input_skip_blanks(struct input *input, struct error *error);

size_t input_count_lines(const char *text, size_t length);

#endif
