/* SPDX-License-Identifier: MIT */
/* The one figure of a path by which `diff` judges it. */
#ifndef SPANBPF_PROFILE_STATISTIC_H
#define SPANBPF_PROFILE_STATISTIC_H

#include "profile/profile.h"

/* The kinds of statistic other than those of enum percentile. */
#define STATISTIC_CALLS (-2)
#define STATISTIC_MEAN (-1)

struct statistic {
	int kind;
	enum metric metric; /* what a mean is taken of; METRIC_NET for a percentile */
};

const char *statistic_kind_name(int kind);
/* Combines the choices of --statistic and --metric. */
struct statistic statistic_choose(int kind, enum metric metric);
/* "mean", "p99", "calls", or the name of the metric. */
const char *statistic_name(struct statistic statistic);
/* False for the calls and for the bytes in use, which describe a run and not a call. */
bool statistic_is_per_call(struct statistic statistic);
bool statistic_is_time(struct statistic statistic);
/* The statistic's value for the path; NAN if the path has no such figure. */
double statistic_of(const struct path *path, struct statistic statistic);
/* A value for people, or "-" for NAN. */
struct quantity_text statistic_text(struct statistic statistic, double value);

#endif
