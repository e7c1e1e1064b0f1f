/* SPDX-License-Identifier: MIT */
/*
 * Records of single calls, as opposed to sums: a path's slowest calls, its oldest open calls, and
 * the slow calls that --slow or --why recorded step by step.
 */
#ifndef SPANBPF_PROFILE_CALLS_H
#define SPANBPF_PROFILE_CALLS_H

#include "profile/stuck.h"

#define CALLS_KEPT 3

struct call {
	int64_t start_unix_nanos;
	int64_t duration_nanos; /* for an open call, the time so far */
	uint64_t id;
	uint32_t pid, tid;
	bool has_id;
};

/* The longest calls seen so far, longest first. */
struct call_ranking {
	struct call calls[CALLS_KEPT];
	size_t count;
};

enum step_kind {
	STEP_SPAN,
	STEP_WAIT,
	STEP_RECORD,
	STEP_SYSCALL,
	STEP_BLOCKED,
	STEP_RUN_QUEUE,
	STEP_KINDS
};

extern const char *const step_kind_names[STEP_KINDS];

/* One thing that happened inside a slow call, or the sum of several short ones of the same kind. */
struct step {
	struct words *path; /* a span's own path; for other kinds, the span that was open */
	enum step_kind kind;
	bool held_up; /* the thread was blocked, and another thread woke it */
	char syscall[SYSCALL_NAME_BYTES];
	int64_t offset_nanos; /* from the call's start to the first occurrence */
	int64_t duration_nanos;
	int64_t count;
};

/* A slow call has a reference count, and must not change once it is shared. */
struct slow_call {
	size_t references;
	struct call call;
	struct words *path, *labels;
	int64_t threshold_nanos;
	/* True if blocked_nanos and run_queue_nanos were measured. */
	bool has_split;
	bool partial; /* its earliest steps are missing */
	int64_t blocked_nanos, run_queue_nanos;
	struct blame_list blocked_by, cpu_taken_by;
	struct blame_list ran; /* from the samples that fell in it */
	struct step *steps;    /* in order of time */
	size_t step_count, step_capacity;
};

/* What --why keeps of all of a path's calls. Unlike blame, these leave out its children. */
enum own_list {
	OWN_BLOCKED_IN, /* by system call */
	OWN_CPU_TAKEN_BY,
	OWN_CONSUMER_IN, /* for a record, what its thread did during the longer waits */
	OWN_LISTS
};

extern const char *const own_list_names[OWN_LISTS];

/* The parts of a path that are not numeric columns: its single calls and its blame. */
struct notes {
	struct call_ranking slowest, open;
	struct blame_list blocked_by; /* includes the blame of the path's children */
	struct blame_list own[OWN_LISTS];
	struct stuck_chain stuck;
	void **slow_calls; /* each is a reference to a struct slow_call */
	size_t slow_count, slow_capacity;
};

/* Inserts the call if it is among the CALLS_KEPT longest. */
void call_rank(struct call_ranking *ranking, const struct call *call);

struct slow_call *slow_call_new(struct error *error);
void slow_call_drop(struct slow_call *slow);
/* The slow call takes its own reference to the step's path. */
int slow_call_add_step(struct slow_call *slow, const struct step *step, struct error *error);
/* Sorts the steps by time. If there are many, short steps of the same kind and path are summed. */
int slow_call_tidy(struct slow_call *slow, struct error *error);

/* Returns `*notes`, and allocates it first if it is NULL. Returns NULL on failure. */
struct notes *notes_make(struct notes **notes, struct error *error);
int notes_add_slow_call(struct notes **notes, struct slow_call *slow, struct error *error);
int notes_merge(struct notes **into, const struct notes *from, struct error *error);
void notes_divide(struct notes *notes, double divisor);
void notes_free(struct notes *notes);

#endif
