/* SPDX-License-Identifier: MIT */
/* Single calls: the slowest of a path, those still open, and those that --slow recorded whole. */
#ifndef SPANBPF_PROFILE_CALLS_H
#define SPANBPF_PROFILE_CALLS_H

#include "profile/blame.h"

#define CALLS_KEPT 3

struct call {
	int64_t start_unix_nanos;
	int64_t duration_nanos; /* so far, if it is open */
	uint64_t id;
	uint32_t pid, tid;
	bool has_id;
};

/* The longest is first. */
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

/* Something that happened inside a slow call; or several short ones that were alike, added up. */
struct step {
	struct words *path; /* the span itself, or the one that it happened in */
	enum step_kind kind;
	bool held_up; /* blocked, until another thread woke it */
	char syscall[SYSCALL_NAME_BYTES];
	int64_t offset_nanos; /* of the first, from the call's start */
	int64_t duration_nanos;
	int64_t count;
};

/* Shared by counting its holders, and never changed once it is. */
struct slow_call {
	size_t holders;
	struct call call;
	struct words *path, *labels;
	int64_t threshold_nanos;
	bool has_split;
	bool partial; /* its earliest steps are missing */
	int64_t blocked_nanos, run_queue_nanos;
	struct blame_list blocked_by;
	struct step *steps; /* in order of time */
	size_t step_count, step_capacity;
};

/* What a path has besides numbers. */
struct notes {
	struct call_ranking slowest, open;
	struct blame_list blocked_by; /* with its children's */
	void **slow_calls;	      /* struct slow_call */
	size_t slow_count, slow_capacity;
};

void call_rank(struct call_ranking *ranking, const struct call *call);

struct slow_call *slow_call_new(struct error *error);
void slow_call_drop(struct slow_call *slow);
/* The call takes its own hold of the step's path. */
int slow_call_add_step(struct slow_call *slow, const struct step *step, struct error *error);
/* Puts the steps in order and, if there are many, adds the short ones together. */
int slow_call_tidy(struct slow_call *slow, struct error *error);

/* Makes `*notes` if there are none yet; NULL on failure. */
struct notes *notes_make(struct notes **notes, struct error *error);
int notes_add_slow_call(struct notes **notes, struct slow_call *slow, struct error *error);
int notes_merge(struct notes **into, const struct notes *from, struct error *error);
void notes_free(struct notes *notes);

#endif
