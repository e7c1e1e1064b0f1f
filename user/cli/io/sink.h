/* SPDX-License-Identifier: MIT */
/*
 * A sink joins an output to a format. It takes windows, and either writes each one as it arrives or
 * writes their sum at the end.
 */
#ifndef SPANBPF_CLI_IO_SINK_H
#define SPANBPF_CLI_IO_SINK_H

#include "cli/io/output.h"
#include "cli/options/options.h"
#include "format/render/renderer.h"

struct sink {
	const struct options *options;
	struct renderer renderer;
	struct output output;
	bool streams; /* each window is written as it comes */
};

enum sink_use {
	SINK_WINDOWS,
	SINK_SUM,
	SINK_COMPARISON,
};

/* Prints any error and returns an exit status. Call sink_close even after a failure. */
int sink_open(struct sink *sink, const struct options *options, enum sink_use use);
/* Like sink_open, but leaves the output closed. The caller opens it before anything is written. */
int sink_prepare(struct sink *sink, const struct options *options, enum sink_use use);
void sink_close(struct sink *sink);

/*
 * May change the window. `spent` means that the caller has no more use for the window's paths, so
 * the sink may move them instead of copying them.
 */
int sink_add(struct sink *sink, struct profile *window, bool spent, struct error *error);
/*
 * Writes the sum and any findings. More windows can be added afterwards, and another call then
 * writes the new sum.
 */
int sink_finish(struct sink *sink, struct error *error);
/* Prints the findings on standard error, unless they went to standard output. */
void sink_report_findings(const struct sink *sink);

/*
 * For commands that write no profile: sets `*json` if -f or -o asks for JSON. Returns an exit
 * status.
 */
int sink_wants_json(const struct options *options, bool *json);

#endif
