/* SPDX-License-Identifier: MIT */
/* Reads the files that a command was given, and passes on the windows that it asked for. */
#ifndef SPANBPF_CLI_IO_INPUTS_H
#define SPANBPF_CLI_IO_INPUTS_H

#include "cli/options/options.h"

struct inputs {
	const struct options *options;
	int (*take)(struct profile *window, void *context, struct error *error);
	void *context;
	size_t taken;
	int64_t file_start_nanos; /* of the file being read; negative before its first window */
};

/* "-" is standard input. Errors name the file, and a last window cut short gets a warning. */
int inputs_read(struct inputs *inputs, const char *path, struct error *error);
/* Fails if --from and --to have let no window through. */
int inputs_check(const struct inputs *inputs, struct error *error);

#endif
