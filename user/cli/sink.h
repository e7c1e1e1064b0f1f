/* SPDX-License-Identifier: MIT */
/* An output and its format: takes windows, and writes each or, at the end, their sum. */
#ifndef SPANBPF_CLI_SINK_H
#define SPANBPF_CLI_SINK_H

#include "cli/options.h"
#include "cli/output.h"
#include "format/findings.h"
#include "profile/merge.h"

struct sink {
	const struct options *options;
	const struct format *format;
	struct output output;
	struct view view;
	bool streams;	       /* each window is written as it comes */
	struct merger *merger; /* NULL if nothing needs the sum */
	struct findings findings;
	bool is_view, label_matched;
	struct timeline *timeline; /* NULL unless the format wants one */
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

/*
 * Applies the options on labels and waits, which may change the window. The result is the window
 * itself, or one that the caller frees; or NULL.
 */
struct profile *sink_reshape(struct sink *sink, struct profile *window, struct error *error);
/* Fails if --label has left nothing. */
int sink_check_labels(const struct sink *sink, struct error *error);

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
