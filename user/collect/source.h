/* SPDX-License-Identifier: MIT */
/* One running program that is being profiled: its arena, and the probes on its runtime. */
#ifndef SPANBPF_COLLECT_SOURCE_H
#define SPANBPF_COLLECT_SOURCE_H

#include "collect/arena_file.h"
#include "collect/charges.h"
#include "collect/closer.h"
#include "collect/history.h"
#include "collect/idle_stacks.h"
#include "collect/kernel.h"
#include "collect/session.h"
#include "collect/threads.h"
#include "collect/timebase.h"

/* What a session lends to each of its sources. */
struct collector {
	const struct session_options *options;
	struct warnings warnings;
	struct kernel *kernel;
	struct watcher *watcher; /* NULL if no option needs it */
	const struct watcher_reading *reading;
	struct history history;
	uint64_t slow_events;
	struct closer *closer;
	struct timebase timebase;
	struct tally tally;
};

struct source {
	struct process_handle process;
	struct arena_file arena;
	int runtime_file;
	struct probe_places places;
	struct bpf_link *links[PROBE_KINDS];
	struct capture capture;
	struct arena_reader reader;
	struct idle_stacks idle;
	struct thread_list threads;
	struct charge_book book;
	uint64_t baseline_nanos, captured_nanos; /* CLOCK_MONOTONIC */
	bool alone; /* no other loader is attached, and none can until this is given up */
	bool ended; /* by exit or exec */
	struct source *next;
};

/* Opens a process's arena. Succeeds with `*source` NULL if the process has none. */
int source_open(struct source **source, pid_t pid, struct error *error);
/* Says why a process has no arena. */
int source_explain_absence(const struct process_handle *process, struct error *error);
/* Removes the probes: at once if the process is alive, in the background if it has ended. */
void source_free(struct source *source, struct collector *collector);

/*
 * Attaches the probes, with the kernel's ledger held still so that a baseline can be taken.
 * source_go lets it move.
 */
int source_arm(struct source *source, struct collector *collector, struct error *error);
void source_go(struct source *source);
/* With --every-event, stops both ledgers so that they can be compared. False if it may not. */
bool source_pause(struct source *source, struct collector *collector);

/* Notices that the program has ended, and puts back probes that went with a thread. */
int source_check(struct source *source, struct collector *collector, struct error *error);

int source_capture(struct source *source, const struct timebase *timebase,
		   const struct instant *now, struct error *error);
/* Tells the runtime that a window began at the last capture. */
void source_begin_window(struct source *source);
/* The path that the address of a place stands for, or 0. */
uint32_t source_path_at(const struct source *source, uint64_t address);
/* Adds the last capture to the tally. */
int source_apply(struct source *source, struct collector *collector, bool baseline,
		 struct error *error);

#endif
