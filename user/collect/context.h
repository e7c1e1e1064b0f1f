/* SPDX-License-Identifier: MIT */
/* What all the parts of one session share. The collector owns it, and hands it down. */
#ifndef SPANBPF_COLLECT_CONTEXT_H
#define SPANBPF_COLLECT_CONTEXT_H

#include "base/key_table.h"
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
	struct watcher *watcher; /* NULL if no option needs the kernel's events */
	struct places *places;	 /* NULL if no option needs stacks */
	struct closer *closer;
	bool is_closing; /* nothing more will be read, so no uprobe needs to be waited for */
	struct probe_cache *probe_cache;
	struct key_table patched_bodies; /* of the padded functions that this loader has patched */
};

#endif
