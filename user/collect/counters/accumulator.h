/* SPDX-License-Identifier: MIT */
/*
 * Where snapshots add up: the window being filled, and for each path key the two ledgers of
 * calls since the attach, the runtime's and the kernel's. It makes no system call.
 */
#ifndef SPANBPF_COLLECT_COUNTERS_ACCUMULATOR_H
#define SPANBPF_COLLECT_COUNTERS_ACCUMULATOR_H

#include "profile/frames.h"
#include "profile/loss.h"
#include "profile/split.h"

#include <spanbpf/key.h>

/* Calls, wrapping like the counters that they come from. */
struct ledger {
	uint64_t calls;	   /* by the runtime's histograms */
	uint64_t reported; /* handed to spanbpf:count */
	uint64_t earlier;  /* ended before the attach, but were to be reported after it */
	uint64_t kernel_base;
	uint64_t kernel; /* the map's value, less the base */
	uint64_t kernel_shown;
	uint64_t owed; /* what the map had to reach, as of the last snapshot */
	uint32_t path; /* whose kernelCount it gives; 0 if threads are kept apart */
};

struct kernel_count {
	uint64_t key, calls;
};

struct path_extra {
	/* The levels of programs that ended in this window. */
	uint32_t open_at_death;
	uint64_t in_use_at_death;
	struct call_ranking open_calls_at_death;
	uint64_t unshown_calls; /* of functions in it that are left out, and still had their cost */
	struct words *spelling; /* NULL until it is needed */
};

/* Where a thread is: in a path, and under labels that the path itself may not have. */
struct tree_position {
	uint32_t path;
	struct words *labels; /* held */
};

/* Names a function of -finstrument-functions. Returns false if it is to be left out. */
struct function_namer {
	bool (*name)(void *context, uint64_t address, char *text, size_t size);
	void *context;
};

struct accumulator {
	struct profile *window;
	struct ledger *ledgers; /* the first gathers keys that the runtime's tree does not have */
	size_t ledger_count, ledger_capacity;
	struct key_table ledger_by_key, thread_paths;
	double *measured_nanos;		/* by path: see overhead_subtract */
	struct path_extra *extras;	/* by path */
	struct split_carry *carries;	/* by path */
	struct frame_time *frame_times; /* by path */
	struct function_namer namer;	/* for the program that is being read; it may be empty */
	size_t frame_capacity, measured_capacity, extra_capacity, carry_capacity;
	bool per_thread; /* each outermost path stands for a thread */
	bool every_event;
	uint64_t calls_in_traps; /* added up over the snapshot being taken */
	uint64_t owed_slack, baseline_slack;
	uint64_t mismatch_reported;
	uint64_t all_calls;
	/* Bursts of spans that the application's threads timed, and that are not yet used. */
	uint64_t calibration_rounds;
	double calibration_nanos;
	bool overhead_is_given; /* by --overhead */
};

int accumulator_init(struct accumulator *accumulator, bool every_event, bool per_thread,
		     struct error *error);
void accumulator_release(struct accumulator *accumulator);

/* Like profile_child_as, for a path that has no labels of its own. */
uint32_t accumulator_child(struct accumulator *accumulator, uint32_t parent, const char *bytes,
			   size_t length, enum path_kind kind, struct error *error);
/* The same, with the identity given whole. */
uint32_t accumulator_child_as(struct accumulator *accumulator, uint32_t parent,
			      struct path_identity identity, struct error *error);
/* Moves a place into a span, or under a label, that is named as the runtime names it. For a
 * function that is left out, it stays. */
int accumulator_descend(struct accumulator *accumulator, struct tree_position *place,
			const char *bytes, size_t length, enum name_kind kind, struct error *error);
/* The names from the outermost path down to this one, which the accumulator holds. */
int accumulator_spell(struct accumulator *accumulator, uint32_t path, struct words **spelling,
		      struct error *error);
/* A call that is open at this snapshot, or was when its program ended. */
int accumulator_note_open(struct accumulator *accumulator, uint32_t path, const struct call *call,
			  bool at_death, struct error *error);
/* The index of the ledger for a key, added if it is new; 0 on failure. */
uint32_t accumulator_ledger(struct accumulator *accumulator, uint64_t key, uint32_t path,
			    struct error *error);
int accumulator_lose(struct accumulator *accumulator, enum loss_cause cause, uint64_t count,
		     struct error *error);

/* The map as it stood around the arena's baseline; what it gained in between is excused. */
void accumulator_set_kernel_base(struct accumulator *accumulator, uint64_t calls_before,
				 const struct kernel_count *after, size_t count);

void accumulator_begin_snapshot(struct accumulator *accumulator);
/*
 * Ends a snapshot. `counts` were read before the arenas, so they can be no more than the
 * runtime's calls now, and no less than it had promised at the last snapshot.
 */
int accumulator_reconcile(struct accumulator *accumulator, const struct kernel_count *counts,
			  size_t count, struct error *error);

/* Whether the kernel has every call that the runtime has counted. */
bool accumulator_is_level(const struct accumulator *accumulator);

/* Works out net and exclusive time, by the threads' own bursts if there are any. The window stands
 * until accumulator_next_window. */
int accumulator_finish_window(struct accumulator *accumulator, struct error *error);
void accumulator_next_window(struct accumulator *accumulator);

#endif
