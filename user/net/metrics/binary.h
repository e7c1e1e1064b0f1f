/* SPDX-License-Identifier: MIT */
/* Prometheus's binary format. A family's length comes before it, so it is gathered first. */
#ifndef SPANBPF_NET_METRICS_BINARY_H
#define SPANBPF_NET_METRICS_BINARY_H

#include "net/metrics/durations.h"

#define EXEMPLAR_LABELS_BYTES 160

/* The format's own numbers. */
enum family_type {
	FAMILY_COUNTER = 0,
	FAMILY_GAUGE = 1,
	FAMILY_HISTOGRAM = 4
};

/* Start with all zeros. */
struct binary_family {
	struct blob_builder bytes;
	enum family_type type;
	bool has_series, failed;
};

struct histogram_sample {
	const struct durations *durations;
	double sum_seconds;
	char exemplar_labels[EXEMPLAR_LABELS_BYTES]; /* empty if there is no exemplar */
};

/* Labels are given as they go between the braces of the text format. */
void binary_start_family(struct binary_family *family, const char *name, const char *help,
			 enum family_type type);
void binary_add_number(struct binary_family *family, const char *labels, const char *more,
		       double value);
void binary_add_histogram(struct binary_family *family, const char *labels,
			  const struct histogram_sample *sample);
/* Writes the family, unless it has no series. */
void binary_end_family(struct binary_family *family, FILE *out);

#endif
