/* SPDX-License-Identifier: MIT */
/* Reads a command's input files, and passes the windows between --from and --to to a callback. */
#ifndef SPANBPF_CLI_IO_INPUTS_H
#define SPANBPF_CLI_IO_INPUTS_H

#include "cli/options/options.h"

struct inputs {
	const struct options *options;
	int (*take)(struct profile *window, void *context, struct error *error);
	void *context;
	size_t taken;
	int64_t file_start_nanos;     /* of the file being read; negative before its first window */
	struct symbol_store *symbols; /* NULL unless saved addresses are to be named */
	struct warnings warnings;
};

/*
 * "-" means standard input. Errors name the file. If the file ends in the middle of a window, the
 * complete windows are used and a warning is printed.
 */
int inputs_read(struct inputs *inputs, const char *path, struct error *error);
/* Prints the warnings, and frees what the inputs hold. */
void inputs_close(struct inputs *inputs);
/* Fails if no window was between --from and --to. */
int inputs_check(const struct inputs *inputs, struct error *error);

#endif
