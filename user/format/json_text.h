/* SPDX-License-Identifier: MIT */
/* Writes JSON strings. */
#ifndef SPANBPF_FORMAT_JSON_TEXT_H
#define SPANBPF_FORMAT_JSON_TEXT_H

#include <stdio.h>

/* With its quotes. The result is also safe on a terminal and inside an HTML script element. */
void json_text_write(FILE *out, const char *text);

#endif
