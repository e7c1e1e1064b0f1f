/* SPDX-License-Identifier: MIT */
/*
 * The file or stream that a command writes its data to.
 *
 * output_open only checks that the file can be written. The data goes to a temporary file in the
 * same directory, which takes the file's name at the first successful flush. A failure before then
 * leaves the old file as it was. The path is resolved by os/safe_path.h, which refuses other users'
 * symbolic links; the links of the user who ran sudo are followed.
 */
#ifndef SPANBPF_CLI_IO_OUTPUT_H
#define SPANBPF_CLI_IO_OUTPUT_H

#include "collect/target/target.h"
#include "os/safe_path.h"

#include <stdio.h>

/* An output that is all zeros may be closed. */
struct output {
	const char *name; /* as the user gave it */
	bool has_file;	  /* false for standard output */
	struct safe_path file;
	char new_name[32]; /* of the temporary file; empty when there is none */
	FILE *stream;
	int spare;	  /* held until the stream opens, since a large family may take every other
			     descriptor */
	bool in_place;	  /* a device, a pipe, or a file in a directory that is not writable */
	bool reader_left; /* the output is a pipe whose other end has been closed */
};

/* A NULL name means standard output. Call output_close even after a failure. */
int output_open(struct output *output, const char *name, struct error *error);
/* Returns the stream to write to, and opens it on the first call. The output owns the stream. */
FILE *output_stream(struct output *output, struct error *error);
/* A closed pipe is not a failure here: it sets `reader_left`. */
int output_flush(struct output *output, struct error *error);
/* Removes the temporary file if it was never flushed. */
void output_close(struct output *output);

/* The terminal's width if `name` is NULL and standard output is a terminal; otherwise 0. */
size_t output_columns(const char *name);

/* The user who ran sudo, from SUDO_UID and SUDO_GID. */
struct invoker invoker_from_environment(void);

#endif
