/* SPDX-License-Identifier: MIT */
/*
 * The sample types of a pprof profile, and each path's own value of each. A profile's columns have
 * their names from JSON. Some also go by the standard names of Go's profiles, for which pprof's
 * flags and Pyroscope look.
 */
#ifndef SPANBPF_FORMAT_EXPORT_PPROF_TYPES_H
#define SPANBPF_FORMAT_EXPORT_PPROF_TYPES_H

#include "profile/weight.h"

#define SAMPLE_TYPES_MAX (METRIC_OPTIONAL_KINDS + 7)

/* Pyroscope files a profile under one name, which it guesses from the sample types. */
enum pprof_family {
	PPROF_WALL,
	PPROF_CPU,
	PPROF_MEMORY,
	PPROF_FAMILIES
};

struct sample_type {
	const char *name;
	enum metric metric;    /* gives the unit, and says how a value falls on source lines */
	const quantity *self;  /* by path */
	unsigned int families; /* a bit for each family whose profile has it */
};

struct sample_types {
	struct sample_type items[SAMPLE_TYPES_MAX]; /* the last is wall time */
	size_t count;
	struct weight_set set;
	quantity *calls, *sampled_cpu, *blocks;
};

/* Call sample_types_release even on failure. */
int sample_types_build(struct sample_types *types, const struct profile *profile,
		       enum metric wanted, struct error *error);
void sample_types_release(struct sample_types *types);

enum pprof_family pprof_family_of(enum metric metric);

#endif
