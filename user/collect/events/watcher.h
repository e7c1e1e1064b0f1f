/* SPDX-License-Identifier: MIT */
/*
 * A watcher says what the kernel has seen of the watched processes: totals by span address, and a
 * queue of events. One kind uses BPF, and one needs no root.
 */
#ifndef SPANBPF_COLLECT_EVENTS_WATCHER_H
#define SPANBPF_COLLECT_EVENTS_WATCHER_H

#include "collect/events/event_queue.h"

#include <stdbool.h>
#include <sys/types.h>

#include <spanbpf/charges.h>

enum watch {
	WATCH_SCHED = 1,
	WATCH_SYSCALLS = 2,
	WATCH_FAULTS = 4,
	WATCH_COUNTERS = 8,
	WATCH_SLOW = 16,
	WATCH_ENGINE = 32,
	WATCH_STACKS = 64,
	WATCH_CALL_SAMPLES = 128, /* samples in spans, for slow calls; WATCH_STACKS includes them */
};

#define RESCUED_BYTES_MAX (64UL << 20)
#define WATCHES_WITH_SAMPLES (WATCH_STACKS | WATCH_CALL_SAMPLES)

struct watcher_request {
	unsigned int watches;
	bool syscalls_are_leaves, kernel_stacks;
	uint64_t sample_nanos;
	const struct engine_programs *engine; /* or NULL */
};

/* One reading of the totals. Its amounts are cumulative. */
struct watcher_reading {
	const struct charge_key *keys, *syscall_keys;
	const struct charges *charges;
	const struct bucket_totals *syscalls;
	const struct watched_thread *threads;
	const uint32_t *tids; /* the id of each of those threads */
	size_t charge_count, syscall_count, thread_count;
	uint64_t lost_events, lost_slow_calls; /* since the last reading */
};

struct watched_processes {
	const uint32_t *pids;
	const struct watched_process *processes;
	size_t count;
};

/* Each kind of watcher keeps its state in a struct that starts with this one. */
struct watcher {
	const struct watcher_type *type;
	unsigned int watches; /* those that this kernel has accepted */
	unsigned int metrics; /* the columns that they can fill */
	uint64_t sample_nanos;
	int descriptor; /* it becomes readable, edge-triggered, when a drain is due */
	struct event_queue events;
};

struct watcher_type {
	void (*free)(struct watcher *watcher);

	/* Call this again if the process gains a runtime. */
	int (*add_process)(struct watcher *watcher, pid_t pid,
			   const struct watched_process *process, struct error *error);
	bool (*has_heir)(const struct watcher *watcher, pid_t pid);
	/* The list lasts until the next one. */
	int (*list_processes)(struct watcher *watcher, struct watched_processes *list,
			      struct error *error);
	/* Also forgets the process's threads and totals. */
	void (*drop_process)(struct watcher *watcher, pid_t pid);

	/* Tells of a thread that was blocked before the attach, unless it has been seen since. */
	void (*add_thread)(struct watcher *watcher, pid_t tid, const struct watched_thread *thread);
	/* Undoes that, unless the thread has been seen since. */
	void (*drop_thread)(struct watcher *watcher, pid_t tid,
			    const struct watched_thread *thread);
	/* These three are NULL if the watcher cannot take the stack of a thread that blocks. */
	void (*add_blocked_stack)(struct watcher *watcher, const struct stack_event *copy);
	/* Gives the added stacks their other registers, and the kernel's frames. */
	void (*complete_blocked_stacks)(struct watcher *watcher);
	bool (*find_blocked_stack)(const struct watcher *watcher, uint32_t tid,
				   struct stack_event *copy);

	/* Adds the new events to the queue. */
	int (*drain)(struct watcher *watcher, struct error *error);
	/*
	 * Moves the new events out of the kernel's rings, where they would be lost while the loader
	 * is held up. It leaves the queue alone, and the next drain adds them. Its argument is the
	 * watcher.
	 */
	void (*rescue)(void *watcher);
	/* The result lasts until the next call, and is NULL on failure. */
	const struct watcher_reading *(*read)(struct watcher *watcher, struct error *error);
};

#endif
