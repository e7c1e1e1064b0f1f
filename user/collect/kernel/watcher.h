/* SPDX-License-Identifier: MIT */
/* What the kernel has seen of the watched processes: its maps, and its ring of events. */
#ifndef SPANBPF_COLLECT_KERNEL_WATCHER_H
#define SPANBPF_COLLECT_KERNEL_WATCHER_H

#include "collect/kernel/probe_links.h"
#include "collect/kernel/watch_programs.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <spanbpf/charges.h>
#include <spanbpf/events.h>

struct bpf_program;
struct watcher;

struct watcher_request {
	unsigned int watches;
	bool syscalls_are_leaves;
	uint64_t sample_nanos;
	const struct engine_programs *engine; /* or NULL */
};

/* One reading of the maps. Its amounts are cumulative. */
struct watcher_reading {
	const struct charge_key *keys, *syscall_keys;
	const struct charges *charges;
	const struct bucket_totals *syscalls;
	const struct watched_thread *threads;
	const uint32_t *tids; /* the id of each of those threads */
	size_t charge_count, syscall_count, thread_count;
	uint64_t lost_events, lost_slow_calls; /* since the last reading */
};

struct watcher *watcher_new(const struct watcher_request *request, struct warnings *warnings,
			    struct error *error);
void watcher_free(struct watcher *watcher);
const struct watch_programs *watcher_programs(const struct watcher *watcher);
/* Returns NULL if that program is not loaded. */
struct bpf_program *watcher_program(const struct watcher *watcher, const char *name);
void watcher_set_probe(const struct watcher *watcher, struct probe_programs *programs,
		       enum probe probe, const char *name);
int watcher_map(const struct watcher *watcher, const char *name);
struct watch_globals *watcher_globals(const struct watcher *watcher);

/* Call this again if the process gains a runtime. */
int watcher_add_process(struct watcher *watcher, pid_t pid, const struct watched_process *process,
			struct error *error);
bool watcher_has_heir(const struct watcher *watcher, pid_t pid);

/* It lasts until the next listing. */
struct watched_processes {
	const uint32_t *pids;
	const struct watched_process *processes;
	size_t count;
};

int watcher_list_processes(struct watcher *watcher, struct watched_processes *list,
			   struct error *error);
/* Also removes the process's threads and amounts from the maps. */
void watcher_drop_process(struct watcher *watcher, pid_t pid);

/* Tells BPF of a thread that was blocked before the attach, unless BPF has seen it since. */
void watcher_add_thread(struct watcher *watcher, pid_t tid, const struct watched_thread *thread);
/* Undoes watcher_add_thread, unless BPF has changed the entry since. */
void watcher_drop_thread(struct watcher *watcher, pid_t tid, const struct watched_thread *thread);

/* The result lasts until the next call, and is NULL on failure. */
const struct watcher_reading *watcher_read(struct watcher *watcher, struct error *error);

/* The descriptor becomes readable, edge-triggered, when the ring is filling. */
int watcher_descriptor(const struct watcher *watcher);
/* Moves the ring's events to the end of those that wait. */
int watcher_drain(struct watcher *watcher, struct error *error);
/* Returns the next waiting event, which lasts until the next drain; or NULL. */
const struct event *watcher_next_event(struct watcher *watcher);

#endif
