/* SPDX-License-Identifier: MIT */
/* Each path's totals since the agent began, for Prometheus. They go on through restarts. */
#ifndef SPANBPF_NET_METRICS_SERIES_H
#define SPANBPF_NET_METRICS_SERIES_H

#include "agent/channel/channel.h"
#include "agent/settings/settings.h"
#include "profile/profile.h"

#define SERIES_BOUNDS 27

struct path_series {
	struct blob *labels; /* as text, with its NUL */
	uint64_t key;
	uint32_t target;
	unsigned int columns;
	int64_t window; /* the last of its target's that it was in */
	int64_t seen_nanos;
	double values[METRIC_KINDS];	   /* a spread is squared */
	double buckets[SERIES_BOUNDS + 1]; /* not cumulative */
};

struct target_series {
	char label[TARGET_NAME_BYTES + sizeof("target=\"\"")];
	int64_t windows, fresh_until_nanos;
	double overhead_nanos;
	size_t paths_over_cap; /* in its last window */
	struct profile *losses;
};

/* All zeros is an empty one. */
struct series {
	KEYED_ARRAY(struct path_series) paths;
	KEYED_ARRAY(struct target_series) targets;
	size_t count; /* of the paths' series */
};

/* The settings have the cap, and the keys of the labels that are not added up. */
int series_add(struct series *series, const json_t *settings, const char *target,
	       const struct profile *window, int64_t now_nanos, struct error *error);
/* Forgets the paths that have not been seen since then, to make room for new ones. */
void series_expire(struct series *series, int64_t since_nanos);
void series_release(struct series *series);

void series_write_targets(FILE *out, const struct series *series);

/* The paths' series of one moment. Their text is ten times as large, so it is made as it is read.
 */
struct series_text;

struct series_text *series_text_new(const struct series *series, int64_t now_nanos,
				    struct error *error);
/* The memory that it holds. Both of these take NULL. */
size_t series_text_bytes(const struct series_text *text);
void series_text_free(struct series_text *text);
/* Returns how many bytes it gave, 0 at the end, or -1 for want of memory. */
ssize_t series_text_read(struct series_text *text, char *bytes, size_t size);

/* For series_write.c. */
extern const struct series_bound {
	uint64_t nanos;
	const char *label;
} series_bounds[SERIES_BOUNDS];
size_t series_count_of(unsigned int columns);
#define SERIES_HISTOGRAM METRIC_BIT(METRIC_TOTAL)

#endif
