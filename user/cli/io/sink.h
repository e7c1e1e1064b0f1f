/* SPDX-License-Identifier: MIT */
/* An output and its format: takes windows, and writes each or, at the end, their sum. */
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

/* Returns an exit status, having printed any error. Call sink_close whatever it is. */
int sink_open(struct sink *sink, const struct options *options, enum sink_use use);
/* The same, but the caller opens the output, if it comes to write. */
int sink_prepare(struct sink *sink, const struct options *options, enum sink_use use);
void sink_close(struct sink *sink);

/* May change the window. If it is `spent`, may also take its paths instead of copying them. */
int sink_add(struct sink *sink, struct profile *window, bool spent, struct error *error);
/* Writes the sum, and findings. More windows can be added afterwards, for the next call to write
 * afresh. */
int sink_finish(struct sink *sink, struct error *error);
/* Prints the findings on standard error, unless they went to standard output. */
void sink_report_findings(const struct sink *sink);

/* For commands that write no profile: whether they were asked for JSON. An exit status. */
int sink_wants_json(const struct options *options, bool *json);

#endif
