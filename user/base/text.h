/* SPDX-License-Identifier: MIT */
/* Users' text, made safe to store and to show. */
#ifndef SPANBPF_BASE_TEXT_H
#define SPANBPF_BASE_TEXT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The bytes in the UTF-8 character at `text`, or 0 if there is no valid one. */
size_t text_decode(const char *text, size_t length, uint32_t *code_point);

/* And has no NUL, so that it needs no repair. */
bool text_is_ascii(const char *bytes, size_t length);
/* Copies bytes as UTF-8, with \xNN for a NUL or a stray byte. `out` holds 4 * length + 1. */
size_t text_repair(char *out, const char *bytes, size_t length);
/* The same, in memory that the caller frees; NULL on failure. */
char *text_repaired_copy(const char *bytes, size_t length, struct error *error);

#define TEXT_ESCAPE_BYTES 8

/*
 * Steps over one character and returns how it is shown: itself, or an escape such as \n or \x1b
 * if it could move a cursor, end a line, reorder text or break XML. The result is in `shown`.
 */
const char *text_next_visible(const char **text, char shown[TEXT_ESCAPE_BYTES]);

/* Writes the visible form. Each ASCII character in `also` is escaped too. */
void text_write_visible(FILE *out, const char *text, const char *also);

/* Writes at most `columns` terminal columns of the visible form; returns how many. NULL measures.
 */
size_t text_write_clipped(FILE *out, const char *text, size_t columns);

/* Case-blind edits from one text to the other, judged by their first 255 bytes. */
size_t text_distance(const char *first, const char *second);

#endif
