/* SPDX-License-Identifier: MIT */
/*
 * Makes untrusted text, such as a span's name, safe to store and to show. Text is repaired into
 * valid UTF-8 before it is stored, and its control characters are escaped when it is shown.
 */
#ifndef SPANBPF_BASE_TEXT_H
#define SPANBPF_BASE_TEXT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/*
 * Decodes one UTF-8 character, in any locale. Returns its length in bytes, or 0 if it is invalid.
 */
size_t text_decode(const char *text, size_t length, uint32_t *code_point);

/* True if every byte is ASCII and none is NUL. Such text needs no repair. */
bool text_is_ascii(const char *bytes, size_t length);
/*
 * Copies bytes as valid UTF-8, writing \xNN for a NUL or an invalid byte. Returns the new length.
 * `out` must have room for 4 * length + 1 bytes.
 */
size_t text_repair(char *out, const char *bytes, size_t length);
/* Like text_repair, but returns a string that the caller frees, or NULL on failure. */
char *text_repaired_copy(const char *bytes, size_t length, struct error *error);

#define TEXT_ESCAPE_BYTES 8

/*
 * Advances `*text` by one character, and writes its visible form into `shown`, which it returns.
 * The visible form is the character itself, or an escape such as \n or \x1b if the character could
 * move a cursor, end a line, reorder text or break XML.
 */
const char *text_next_visible(const char **text, char shown[TEXT_ESCAPE_BYTES]);

/* Writes the visible form of `text`. Each ASCII character in `also` is escaped too. */
void text_write_visible(FILE *out, const char *text, const char *also);

/*
 * Writes as much of the visible form as fits in `columns` terminal columns, and returns the columns
 * used. If `out` is NULL, it only measures.
 */
size_t text_write_clipped(FILE *out, const char *text, size_t columns);

/* The edit distance between two texts, ignoring case. Only their first 255 bytes are compared. */
size_t text_distance(const char *first, const char *second);

#endif
