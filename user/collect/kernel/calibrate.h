/* SPDX-License-Identifier: MIT */
/* Measures what spans and traps cost here, by running the loader's own copy of the runtime. */
#ifndef SPANBPF_COLLECT_KERNEL_CALIBRATE_H
#define SPANBPF_COLLECT_KERNEL_CALIBRATE_H

#include "collect/kernel/probe_links.h"
#include "os/timebase.h"
#include "profile/profile.h"

/* Sorts the rounds and returns their median, which ignores cold or interrupted rounds. */
double calibrate_median(int64_t *nanos, size_t rounds);

/* The clock that a program started now would use. */
enum span_clock calibrate_default_clock(void);

/*
 * Returns the nanoseconds of two bare clock reads, which is the least that a timed span can cost.
 */
double calibrate_clock_reads(enum span_clock clock);

#define SPANS_A_ROUND 2000
typedef void span_round(void);

/* Sets narrow_nanos and wide_nanos, for marked spans unless `patched` is given. Needs no rights. */
int calibrate_spans(enum span_clock clock, bool untimed_too, span_round *patched,
		    struct calibration *calibration, struct error *error);

/*
 * Sets trap_nanos, with a real uprobe on the loader itself, and checks that BPF counted each hit.
 * Removing the uprobe is slow, so a caller may pass `links` and close them later, even after a
 * failure.
 */
int calibrate_trap(struct calibration *calibration, struct probe_links *links, struct error *error);

#endif
