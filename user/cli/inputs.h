/* SPDX-License-Identifier: MIT */
/* Reads the files that a command was given. */
#ifndef SPANBPF_CLI_INPUTS_H
#define SPANBPF_CLI_INPUTS_H

#include "format/read.h"

/* "-" is standard input. Errors name the file, and a last window cut short gets a warning. */
int inputs_read(const char *path, struct read_request *request, struct error *error);

#endif
