/* SPDX-License-Identifier: MIT */
/* Each path's totals since the agent began, for Prometheus. They outlast a target's restarts. */
#ifndef SPANBPF_NET_METRICS_SERIES_H
#define SPANBPF_NET_METRICS_SERIES_H

#include "agent/channel/channel.h"
#include "agent/settings/settings.h"
#include "net/metrics/columns.h"
#include "profile/profile.h"

struct path_series {
	struct blob *labels; /* as text, with its NUL */
	uint64_t key;
	uint32_t target;
	unsigned int columns;
	int64_t window; /* the number of the last window that had this path */
	int64_t seen_nanos;
	double values[METRIC_KINDS];	   /* a standard error is kept as its square */
	double buckets[SERIES_BOUNDS + 1]; /* not cumulative */
};

struct target_series {
	char label[TARGET_NAME_BYTES + sizeof("target=\"\"")];
	int64_t windows, fresh_until_nanos;
	double overhead_nanos;
	size_t paths_over_cap; /* in its last window */
	struct profile *losses;
};

/* Start with all zeros. */
struct series {
	KEYED_ARRAY(struct path_series) paths;
	KEYED_ARRAY(struct target_series) targets;
	size_t count; /* how many series all the paths have */
};

/* The settings give the cap on series, and the labels whose values get their own series. */
int series_add(struct series *series, const struct settings *settings, const char *target,
	       const struct profile *window, int64_t now_nanos, struct error *error);
/* Forgets the paths that have not been seen since then, to make room for new ones. */
void series_expire(struct series *series, int64_t since_nanos);
void series_release(struct series *series);

void series_write_targets(FILE *out, const struct series *series);

#endif
