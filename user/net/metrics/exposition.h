/* SPDX-License-Identifier: MIT */
/* Writes families of series in each of the three syntaxes that Prometheus reads. */
#ifndef SPANBPF_NET_METRICS_EXPOSITION_H
#define SPANBPF_NET_METRICS_EXPOSITION_H

#include "net/metrics/binary.h"

enum syntax {
	SYNTAX_TEXT,
	SYNTAX_OPEN_METRICS, /* has exemplars */
	SYNTAX_PROTOBUF,     /* has exemplars and native histograms */
	SYNTAXES
};

/* The caller sets the first two members, and zeroes the rest. */
struct exposition {
	FILE *out;
	enum syntax syntax;

	struct binary_family family;
};

/* Returns the syntax that an Accept header, which may be NULL, likes best. */
enum syntax exposition_choose(const char *accept, bool offers_protobuf);
const char *exposition_media_type(enum syntax syntax);

/* A name that ends in _total is a counter's, and one that ends in _duration_seconds a histogram's.
 */
void exposition_family(struct exposition *exposition, const char *name, const char *help);
/* `labels` and `more` are as they go between the braces; either may be empty. */
void exposition_sample(struct exposition *exposition, const char *name, const char *labels,
		       const char *more, double value);
void exposition_histogram(struct exposition *exposition, const char *name, const char *labels,
			  const struct histogram_sample *sample);
/* Ends the last family, and if `is_last` the answer. Returns -1 if memory has run out. */
int exposition_finish(struct exposition *exposition, bool is_last);

/* Writes the inside of a label's quotes. Each character in `also` gets an extra backslash. */
void exposition_escape(FILE *out, const char *text, const char *also);

#endif
