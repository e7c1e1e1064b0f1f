/* SPDX-License-Identifier: MIT */
/*
 * The accumulator is where snapshots add up to a window. Engines and causes add their deltas (the
 * growth of each counter since the last snapshot) to the paths of its window. It also keeps what is
 * needed to finish the window: the profiler's own overhead, and the state of programs that have
 * ended. A path keeps its index from one window to the next. The accumulator makes no system call.
 */
#ifndef SPANBPF_COLLECT_COUNTERS_ACCUMULATOR_H
#define SPANBPF_COLLECT_COUNTERS_ACCUMULATOR_H

#include "base/array.h"
#include "profile/frames.h"
#include "profile/loss.h"
#include "profile/place.h"

#include <spanbpf/key.h>

struct accumulator;

/* Where a thread is in the tree. A label does not make a path, so the labels are kept beside it. */
struct tree_position {
	uint32_t path;
	struct words *labels; /* the position holds a reference */
};

/* Names the functions of -finstrument-functions. `name` returns false to leave a function out. */
struct function_namer {
	bool (*name)(void *context, uint64_t address, char *text, size_t size); /* or NULL */
	void *context;
	/* For the stacks of allocations; NULL if they are not wanted. It returns NULL on failure.
	 */
	const struct place *(*place)(void *context, uint64_t address, struct error *error);
	bool is_hurried; /* new stacks are to wait for a later snapshot, if there will be one */
};

/* A span or a label, as the runtime keeps it. */
struct runtime_name {
	const char *bytes;
	size_t length;
	enum name_kind kind;
	const struct source *site; /* or NULL */
};

/* With `per_thread`, each outermost path stands for one thread. */
struct accumulator *accumulator_new(bool per_thread, struct error *error);
void accumulator_free(struct accumulator *accumulator);

/*
 * The pointer stays the same for the accumulator's life. Add paths only through the functions here.
 */
struct profile *accumulator_window(const struct accumulator *accumulator);
bool accumulator_is_per_thread(const struct accumulator *accumulator);
/* --idle: a span whose name matches one of these becomes a wait. The list must outlive the
 * accumulator. */
void accumulator_set_idle(struct accumulator *accumulator, const struct text_list *globs);
bool accumulator_is_idle(const struct accumulator *accumulator, const char *bytes, size_t length);

/*
 * These two find or add a child, and return 0 on failure. The first gives it its parent's labels.
 */
uint32_t accumulator_child(struct accumulator *accumulator, uint32_t parent, const char *bytes,
			   size_t length, enum path_kind kind, struct error *error);
uint32_t accumulator_child_as(struct accumulator *accumulator, uint32_t parent,
			      struct path_identity identity, struct error *error);
/*
 * Moves a position into a span, or under a label. The position
 * stays where it is for a function that the namer leaves out.
 */
int accumulator_descend(struct accumulator *accumulator, struct tree_position *position,
			struct runtime_name name, const struct function_namer *namer,
			struct error *error);
/* Gives the names from the outermost path down to this one. The accumulator holds the reference. */
int accumulator_spell(struct accumulator *accumulator, uint32_t path, struct words **spelling,
		      struct error *error);
/* A table from a thread's id on the host to its outermost path, for the caller to fill. */
struct key_table *accumulator_thread_paths(struct accumulator *accumulator);

/* Resets the values that are levels and not sums: the open calls, and the bytes in use. */
void accumulator_begin_snapshot(struct accumulator *accumulator);
/* Notes a call that is open at this snapshot, or that was open when its program ended. */
int accumulator_note_open(struct accumulator *accumulator, uint32_t path, const struct call *call,
			  bool at_death, struct error *error);
/* Keeps the levels of a program that has ended through the remaining snapshots of this window. */
void accumulator_keep_levels(struct accumulator *accumulator, uint32_t path, uint32_t open_calls,
			     uint64_t in_use_bytes, uint64_t in_use_blocks);
int accumulator_lose(struct accumulator *accumulator, enum loss_cause cause, uint64_t count,
		     struct error *error);
/* Adds what a stack stands for to its innermost frame. */
void accumulator_add_amounts(struct accumulator *accumulator, uint32_t path,
			     const struct amounts *amounts);
/* With `at_death`, the bytes in use stay through the remaining snapshots of this window. */
int accumulator_add_line(struct accumulator *accumulator, uint32_t path, enum line_role role,
			 struct source_line line, const struct amounts *amounts, bool at_death,
			 struct error *error);
/* Notes that a program has that many libraries whose allocations cannot be seen. */
void accumulator_note_hidden_libraries(struct accumulator *accumulator, uint64_t count);

/* The number of calls in all windows so far, which the progress line shows. */
void accumulator_count_calls(struct accumulator *accumulator, uint64_t calls);
uint64_t accumulator_all_calls(const struct accumulator *accumulator);

/* Adds overhead that was measured inside a path, such as the time of traps. */
void accumulator_add_overhead(struct accumulator *accumulator, uint32_t path, double nanos);
/* Adds calls of functions that are left out of the tree, but that each cost a span's overhead. */
void accumulator_add_hidden_calls(struct accumulator *accumulator, uint32_t path, uint64_t calls);
/* Adds rounds of empty spans that the program's own threads have timed. */
void accumulator_add_calibration(struct accumulator *accumulator, uint64_t rounds, double nanos);
/* For --overhead: sets the cost of a span, which calibration then leaves alone. */
void accumulator_fix_overhead(struct accumulator *accumulator, double nanos);
bool accumulator_overhead_is_fixed(const struct accumulator *accumulator);

/* Works out net and exclusive times. The window then stands until accumulator_next_window. */
int accumulator_finish_window(struct accumulator *accumulator, struct error *error);
void accumulator_next_window(struct accumulator *accumulator);
/* A patched call costs that much more than the marked spans which the threads calibrate with. */
void accumulator_expect_patches(struct accumulator *accumulator, double detour_nanos);
/* Whether an event loop or a server usually waits for work in the function of that name. */
bool accumulator_is_usual_wait(const char *name);

#endif
