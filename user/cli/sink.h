/* SPDX-License-Identifier: MIT */
/* An output and its format: takes windows, and writes each or, at the end, their sum. */
#ifndef SPANBPF_CLI_SINK_H
#define SPANBPF_CLI_SINK_H

#include "cli/options.h"
#include "cli/output.h"
#include "profile/merge.h"

struct sink {
	const struct options *options;
	const struct format *format;
	struct output output;
	struct view view;
	struct merger *merger;	   /* NULL if each window is written as it comes */
	struct timeline *timeline; /* NULL unless the format wants one */
};

enum sink_use {
	SINK_WINDOWS,
	SINK_SUM,
	SINK_SUM_LATER, /* the caller opens the output, if it comes to write */
	SINK_COMPARISON,
};

/* Returns an exit status, having printed any error. Call sink_close whatever it is. */
int sink_open(struct sink *sink, const struct options *options, enum sink_use use);
void sink_close(struct sink *sink);

int sink_add(struct sink *sink, struct profile *window, struct error *error);
/* Writes the sum. More windows can be added afterwards, for the next call to write afresh. */
int sink_finish(struct sink *sink, struct error *error);

/* For commands that write no profile: whether they were asked for JSON. An exit status. */
int sink_wants_json(const struct options *options, bool *json);

#endif
