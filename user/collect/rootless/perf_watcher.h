/* SPDX-License-Identifier: MIT */
/*
 * The watcher that needs no root. It joins the perf events that a user may have for their own
 * processes with the journals of those processes' threads.
 */
#ifndef SPANBPF_COLLECT_ROOTLESS_PERF_WATCHER_H
#define SPANBPF_COLLECT_ROOTLESS_PERF_WATCHER_H

#include "collect/events/watcher.h"
#include "collect/rootless/span_history.h"
#include "os/timebase.h"

/* Where a source puts what it has read from the journals. */
struct journal_intake {
	const struct timebase
		*timebase; /* the watcher is about to take the records up to its `latest` */
	struct span_history *history;
	/* A slow call's `tid` is the thread's own, and its `address` is that of its family. */
	struct event_queue *slow_calls;
	uint64_t lost_events, lost_slow_calls;
	double fullest; /* the largest share of any journal that was new */
};

typedef int journal_source(void *context, struct journal_intake *intake, struct error *error);

/* What this user may not have is left out of the watcher's `watches`, with a warning. */
struct watcher *perf_watcher_new(const struct watcher_request *request, struct warnings *warnings,
				 struct error *error);
void perf_watcher_set_source(struct watcher *watcher, journal_source *source, void *context);

#endif
