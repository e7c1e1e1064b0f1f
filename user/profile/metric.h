/* SPDX-License-Identifier: MIT */
/*
 * A metric is a numeric column of the tree. Each is described once, in the table `metrics`, which
 * drives merging, scaling, reading and writing.
 */
#ifndef SPANBPF_PROFILE_METRIC_H
#define SPANBPF_PROFILE_METRIC_H

#include "base/quantity.h"

/* TSV files and the agent's history have the columns in this order, so a new one goes last. */
enum metric {
	METRIC_TOTAL,
	METRIC_NET,
	METRIC_EXCLUSIVE,
	METRIC_COUNT,
	METRIC_KERNEL_COUNT,
	METRIC_OPEN,
	METRIC_MAX,
	/* The columns of --timing sampled. */
	METRIC_UNTIMED,
	METRIC_ERROR,
	METRIC_GAPS,
	/* The optional columns, which options add. A path's value includes its children's. */
	METRIC_ON_CPU,
	METRIC_BLOCKED,
	METRIC_RUN_QUEUE,
	METRIC_OFF_CPU,
	METRIC_VOLUNTARY_SWITCHES,
	METRIC_INVOLUNTARY_SWITCHES,
	METRIC_MINOR_FAULTS,
	METRIC_MAJOR_FAULTS,
	METRIC_ALLOCATIONS,
	METRIC_ALLOCATED,
	METRIC_IN_USE,
	METRIC_CYCLES,
	METRIC_INSTRUCTIONS,
	METRIC_CACHE_MISSES,
	METRIC_BRANCH_MISSES,
	METRIC_CPU_CLOCK,
	METRIC_SAMPLES,
	METRIC_IN_USE_BLOCKS,
	METRIC_KINDS
};

#define METRIC_FIRST_OPTIONAL METRIC_ON_CPU
#define METRIC_OPTIONAL_KINDS (METRIC_KINDS - METRIC_FIRST_OPTIONAL)

#define METRIC_BIT(metric) (1U << (metric))
#define METRICS_USUAL (METRIC_BIT(METRIC_UNTIMED) - 1)
#define METRICS_OPTIONAL (METRIC_BIT(METRIC_KINDS) - METRIC_BIT(METRIC_FIRST_OPTIONAL))
#define METRICS_FROM(first, last) (2 * METRIC_BIT(last) - METRIC_BIT(first))
#define METRICS_SAMPLED METRICS_FROM(METRIC_UNTIMED, METRIC_GAPS)
#define METRICS_SCHED METRICS_FROM(METRIC_ON_CPU, METRIC_INVOLUNTARY_SWITCHES)
#define METRICS_FAULTS METRICS_FROM(METRIC_MINOR_FAULTS, METRIC_MAJOR_FAULTS)
#define METRICS_ALLOC \
	(METRICS_FROM(METRIC_ALLOCATIONS, METRIC_IN_USE) | METRIC_BIT(METRIC_IN_USE_BLOCKS))
#define METRICS_COUNTERS METRICS_FROM(METRIC_CYCLES, METRIC_CPU_CLOCK)
/* The columns of kind METRIC_LEVEL. */
#define METRICS_LEVELS \
	(METRIC_BIT(METRIC_OPEN) | METRIC_BIT(METRIC_IN_USE) | METRIC_BIT(METRIC_IN_USE_BLOCKS))
#define METRICS_INCLUSIVE (METRIC_BIT(METRIC_TOTAL) | METRIC_BIT(METRIC_NET) | METRICS_OPTIONAL)
#define METRICS_TIMES \
	(METRIC_BIT(METRIC_TOTAL) | METRIC_BIT(METRIC_NET) | METRIC_BIT(METRIC_EXCLUSIVE))
/* The columns of MongoDB's tracing profiler. Every TSV file starts with them. */
#define METRICS_BASIC (METRICS_TIMES | METRIC_BIT(METRIC_COUNT))

/* How a column behaves when profiles are merged, and whether -n divides it. */
enum metric_kind {
	METRIC_FLOW,   /* a sum over windows and processes; -n divides it */
	METRIC_LEVEL,  /* the value at a window's end: summed over each process's last window */
	METRIC_PEAK,   /* a maximum */
	METRIC_SPREAD, /* a standard error: the squares add up; -n divides it */
};

enum unit {
	UNIT_COUNT,
	UNIT_NANOS,
	UNIT_BYTES,
	UNIT_KINDS
};

/* The units' names as pprof and speedscope spell them. */
extern const char *const unit_names[UNIT_KINDS];

struct metric_info {
	const char *option_name; /* for --metric; NULL if it cannot be chosen */
	const char *json_name;
	const char *tsv_name;
	enum metric_kind kind;
	enum unit unit;
	bool may_be_negative; /* true of MongoDB's files, which do not clamp at zero */
	/* a short heading; NULL if tables omit the column or name it themselves */
	const char *title;
	const char *option; /* the option that collects it, or NULL */
};

extern const struct metric_info metrics[METRIC_KINDS];

/* Formats a value for people, in the metric's unit. */
struct quantity_text metric_text(enum metric metric, quantity value);

/* Columns that are worked out from a path's histogram. */
enum percentile {
	PERCENTILE_50,
	PERCENTILE_90,
	PERCENTILE_99,
	PERCENTILE_999,
	PERCENTILE_KINDS
};

struct percentile_info {
	const char *name;
	const char *field; /* in JSON and TSV */
	int per_mille;
};

extern const struct percentile_info percentiles[PERCENTILE_KINDS];

#endif
