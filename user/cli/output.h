/* SPDX-License-Identifier: MIT */
/*
 * Where a command's data goes. A file is checked when it is opened and touched only when there
 * is something to write; that goes to a new file, which takes the old one's name once its first
 * part is safely written. So no failure destroys what was there.
 */
#ifndef SPANBPF_CLI_OUTPUT_H
#define SPANBPF_CLI_OUTPUT_H

#include "collect/target/target.h"

#include <stdio.h>
#include <sys/stat.h>

struct output {
	const char *name; /* as the user gave it */
	char *path;	  /* with links followed; NULL for standard output */
	char *new_path;	  /* until the first flush */
	FILE *stream;
	struct stat old; /* st_mode is 0 if there was no file */
	bool in_place;	 /* a device or a pipe, or a file in a directory that is not writable */
	bool reader_left;
};

/* NULL is standard output. Call output_close even on failure. */
int output_open(struct output *output, const char *name, struct error *error);
/* The stream to write to. */
FILE *output_stream(struct output *output, struct error *error);
/* Sends what has been written on its way. A pipe whose reader has left is no failure. */
int output_flush(struct output *output, struct error *error);
/* Discards a new file that was never flushed. */
void output_close(struct output *output);

/* The width of the terminal that an output of this name is, or 0. */
size_t output_columns(const char *name);

struct invoker invoker_from_environment(void);

#endif
