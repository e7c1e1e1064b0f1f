/* SPDX-License-Identifier: MIT */
/* A session's programs and BPF objects, and the snapshots that bring them into its accumulator. */
#ifndef SPANBPF_COLLECT_SESSION_COLLECTOR_H
#define SPANBPF_COLLECT_SESSION_COLLECTOR_H

#include "collect/causes/history.h"
#include "collect/engines/functions/function_tree.h"
#include "collect/kernel/closer.h"
#include "collect/kernel/ledger_programs.h"
#include "collect/session/session.h"

struct collector {
	const struct session_options *options;
	struct warnings warnings;
	struct tracee *tracees;
	int alarms; /* an epoll set of the tracees' pidfds, and the watcher's ring */
	struct ledger_programs *kernel;
	uint64_t kernel_losses[KERNEL_LOSS_KINDS];
	struct watcher *watcher; /* NULL if no option needs it */
	const struct watcher_reading *reading;
	struct history history;
	uint64_t slow_events;
	struct closer *closer;
	struct timebase timebase;
	struct accumulator accumulator;
	/* With --func the tree is BPF's, and the runtimes' own go to `names`, only to name its
	 * spans. */
	struct function_tree *functions;
	struct accumulator names, *spans;
	bool *matched;		/* by pattern of --func */
	struct error unmatched; /* why one was not, in the latest program */
};

/* Checks the machine and loads BPF. Call collector_release even on failure. */
int collector_start(struct collector *collector, const struct session_options *options,
		    struct error *error);
void collector_release(struct collector *collector);

/* NULL if that process is not one of its tracees. */
struct tracee *collector_find_tracee(const struct collector *collector, pid_t pid);

/* Copies the counters of `first` and the tracees after it, then reads the watcher's maps. */
int collector_capture(struct collector *collector, struct tracee *first, struct instant *now,
		      struct error *error);
/* Brings the accumulator up to `*now`, and lets go of the programs that have ended. */
int collector_snapshot(struct collector *collector, struct instant *now, struct error *error);

/* Looks after the tracees. Sets `*stale` if a snapshot is needed before events can be taken. */
int collector_check(struct collector *collector, bool *stale, struct error *error);
/* Takes in the kernel's events, without a snapshot. */
int collector_take_events(struct collector *collector, struct error *error);

#endif
