/* SPDX-License-Identifier: MIT */
/* Each path's totals since the agent began, for Prometheus. They outlast a target's restarts. */
#ifndef SPANBPF_NET_METRICS_SERIES_H
#define SPANBPF_NET_METRICS_SERIES_H

#include "agent/channel/channel.h"
#include "agent/settings/settings.h"
#include "net/metrics/durations.h"
#include "profile/loss.h"

#define SCRAPERS_MAX 16

struct path_series {
	struct blob *labels; /* as text, with its NUL */
	uint64_t key;
	uint64_t serial; /* how many paths were admitted before it */
	uint32_t target;
	unsigned int columns;
	int64_t window; /* the number of the last window that had this path */
	int64_t seen_nanos;
	double values[METRIC_KINDS]; /* a standard error is kept as its square */
	struct durations durations;
};

struct target_series {
	char name[TARGET_NAME_BYTES];
	char label[TARGET_NAME_BYTES + sizeof("target=\"\"")];
	int64_t windows, fresh_until_nanos;
	double overhead_nanos;
	size_t paths_over_cap; /* in its last window */
	double losses[LOSS_CAUSES];
};

/* Start with all zeros. */
struct series {
	KEYED_ARRAY(struct path_series) paths;
	KEYED_ARRAY(struct target_series) targets;
	size_t count; /* how many series all the paths have */
	uint64_t admitted;
	/* The clients that have scraped lately, each with `admitted` as it was at its last scrape.
	 */
	struct scraper {
		uint64_t key, admitted;
		int64_t nanos;
	} scrapers[SCRAPERS_MAX];
};

/* Gives the target its counters, at 0, if it has none yet. Returns NULL on failure. */
struct target_series *series_of_target(struct series *series, const char *name,
				       struct error *error);
/* The settings give the cap on series, and the labels whose values get their own series. */
int series_add(struct series *series, const struct settings *settings, const char *target,
	       const struct profile *window, int64_t now_nanos, struct error *error);
/* Forgets the paths that have not been seen since then, to make room for new ones. */
void series_expire(struct series *series, int64_t since_nanos);
void series_release(struct series *series);

#endif
