/* SPDX-License-Identifier: MIT */
/* Reads folded stacks from any tool, as one window that has times but no counts. */
#ifndef SPANBPF_FORMAT_READ_FOLDED_READ_H
#define SPANBPF_FORMAT_READ_FOLDED_READ_H

#include "format/read/input.h"
#include "format/read/request.h"

int folded_read(struct input *input, struct read_request *request, struct error *error);

/* Whether a line, without its ending, has the form "a;b;c VALUE". */
bool folded_is_line(const char *line, size_t length);

#endif
