/* SPDX-License-Identifier: MIT */
/* What all the parts of one session share. The collector owns it, and hands it down. */
#ifndef SPANBPF_COLLECT_CONTEXT_H
#define SPANBPF_COLLECT_CONTEXT_H

#include "base/key_table.h"
#include "base/now.h"
#include "base/quantity.h"
#include "collect/options.h"
#include "os/timebase.h"

/* With --sched, a shorter span that held a lock is blamed as part of the span around it. */
#define LONG_CALL_NANOS 50000

struct session_context {
	const struct session_options *options;
	struct warnings warnings;
	struct timebase timebase;
	enum span_clock clock; /* of the first program; it dates the edges of the windows */
	struct accumulator *accumulator;
	struct watcher *watcher;  /* NULL if no option needs the kernel's events */
	struct places *places;	  /* NULL if no option needs stacks */
	int64_t window_due_nanos; /* when the window is to end; 0 if that is now, or is not known */
	struct closer *closer;
	bool is_closing; /* nothing more will be read, so no uprobe needs to be waited for */
	struct probe_cache *probe_cache;
	struct key_table patched_bodies; /* of the padded functions that this loader has patched */
};

/* Reading DWARF can take seconds, so near the end of a window it waits until that has been
 * captured. */
static inline bool context_is_hurried(const struct session_context *context)
{
	return context->window_due_nanos &&
	       context->window_due_nanos - clock_nanos(CLOCK_MONOTONIC) < 5 * NANOS_PER_SECOND;
}

#endif
