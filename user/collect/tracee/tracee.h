/* SPDX-License-Identifier: MIT */
/* One running program that is being profiled: its arena, if it has one, and its code. */
#ifndef SPANBPF_COLLECT_TRACEE_TRACEE_H
#define SPANBPF_COLLECT_TRACEE_TRACEE_H

#include "collect/arena/arena_file.h"
#include "collect/arena/idle_stacks.h"
#include "collect/arena/threads.h"
#include "collect/causes/charges.h"
#include "collect/causes/samples.h"
#include "collect/engines/functions/function_probes.h"
#include "collect/session/collector.h"

/* With --sched, a shorter span that held a lock is blamed as part of the span around it. */
#define LONG_CALL_NANOS 50000

struct tracee {
	struct process_handle process;
	struct arena_file arena;
	int runtime_file;
	struct probe_offsets offsets;
	struct bpf_link *links[PROBE_KINDS];
	struct capture capture;
	struct arena_reader reader;
	struct idle_stacks idle;
	struct thread_list threads;
	struct charge_book book;
	const struct collector *collector;
	struct modules modules;
	struct function_probes probes;
	struct sample_book samples;
	bool uses_hooks;			 /* those of -finstrument-functions */
	bool has_new_code;			 /* since it was last searched for an arena */
	uint64_t baseline_nanos, captured_nanos; /* CLOCK_MONOTONIC */
	int64_t next_take_back_nanos;
	struct watched_nodes {
		uint32_t *items;
		size_t count, capacity;
		uint32_t looked_at; /* every node below this */
	} watched;
	uint64_t own_slow_rules; /* how many the runtime had when they were all this loader's */
	bool alone; /* no other loader is attached, and none can until this is given up */
	bool ended; /* by exit or exec */
	struct tracee *next;
};

/* It has no arena until one is found. NULL on failure. */
struct tracee *tracee_open(pid_t pid, const struct collector *collector, struct error *error);
/* 1 if it has one now, 0 if not, or -1. */
int tracee_find_arena(struct tracee *tracee, struct error *error);

static inline bool tracee_has_arena(const struct tracee *tracee)
{
	return tracee->arena.view.memory != NULL;
}

/* Says why a process has no arena. */
int tracee_explain_absence(const struct process_handle *process, struct error *error);
/* Removes the probes: at once if the process is alive, in the background if it has ended. */
void tracee_free(struct tracee *tracee, struct collector *collector);

/*
 * Attaches the probes, with the kernel's ledger held still so that a baseline can be taken.
 * tracee_go lets it move.
 */
int tracee_arm(struct tracee *tracee, struct collector *collector, struct error *error);
void tracee_go(struct tracee *tracee);
/* Once it is alone again, takes back what other loaders have asked of the runtime. */
void tracee_tidy_settings(struct tracee *tracee, struct collector *collector);
/* With --every-event, stops both ledgers so that they can be compared. False if it may not. */
bool tracee_pause(struct tracee *tracee, struct collector *collector);

/* Lets the runtime sample if every loader is content with that, and else stops it. Call it often.
 */
int tracee_keep_timing(struct tracee *tracee, struct collector *collector, struct error *error);

int tracee_refresh_modules(struct tracee *tracee, struct error *error);
uint64_t tracee_deadline(const struct tracee *tracee, const struct collector *collector);
/* Takes in the code that is new, and probes it for --func. Returns how many functions, or -1. */
int tracee_update_code(struct tracee *tracee, struct collector *collector, struct error *error);

/* Notices that the program has ended, and puts back probes that went with a thread. */
int tracee_check(struct tracee *tracee, struct collector *collector, struct error *error);

int tracee_capture(struct tracee *tracee, const struct timebase *timebase,
		   const struct instant *now, struct error *error);
/* Tells the runtime that a window began at the last capture. */
void tracee_begin_window(struct tracee *tracee);
/* The path that the address of a place stands for, or 0. */
uint32_t tracee_path_at(const struct tracee *tracee, uint64_t address);
/* Whether that address is of a node that was made after the last capture. */
bool tracee_is_yet_to_see(const struct tracee *tracee, uint64_t address);
/* Add the last capture to the accumulator. The second needs the paths that the first makes. */
int tracee_apply_arena(struct tracee *tracee, struct collector *collector, bool baseline,
		       struct error *error);
int tracee_apply_kernel(struct tracee *tracee, struct collector *collector, bool baseline,
			struct error *error);

#endif
