/* SPDX-License-Identifier: MIT */
/*
 * Blame says why a thread was blocked: which path the thread that held it up was in, and what that
 * other thread was doing. The path is stored as names and not as an index, so blame stays valid
 * when the tree is pruned or merged.
 */
#ifndef SPANBPF_PROFILE_BLAME_H
#define SPANBPF_PROFILE_BLAME_H

#include "base/quantity.h"
#include "base/words.h"

#define BLAME_ITEMS_MAX 32 /* in a longer list, the smallest are summed as [other] */
#define SYSCALL_NAME_BYTES 32
#define THREAD_NAME_BYTES 48 /* the kernel's 15 bytes, each of which may have been replaced */

/* These stand where a system call's name does, for other work in the kernel. */
#define NAME_MINOR_FAULT "[minor fault]"
#define NAME_MAJOR_FAULT "[major fault]"
#define NAME_RECLAIM "[memory reclaim]"

enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_RUN_QUEUE,
	ACTIVITY_BLOCKED,
	ACTIVITY_SPINNING,
	ACTIVITY_KINDS
};

extern const char *const activity_names[ACTIVITY_KINDS];

/* Of the threads that an item stands for, the one that held it up longest. */
struct culprit {
	uint32_t pid, tid; /* 0 if not known */
	uint64_t id;	   /* of the request that it was serving */
	bool has_id;
	char thread[THREAD_NAME_BYTES]; /* its name, if it was in no span; or "" */
	double nanos;
};

struct blame {
	/* The other thread's open spans, or NULL if it had none. For an outsider, its command. */
	struct words *path;
	struct words
		*after; /* if it had none, the outermost span that it had last ended; or NULL */
	/* For a sample, its stack from the outermost, and how many of those ordinary calls run too.
	 */
	struct words *functions;
	uint32_t usual_functions;
	bool is_outsider;		   /* the other thread's process is not profiled */
	int64_t quota_nanos, period_nanos; /* unless 0, the cause is this quota, and no thread */
	struct culprit culprit;
	enum activity activity;
	char syscall[SYSCALL_NAME_BYTES]; /* the call that the other thread was blocked in, or "" */
	double nanos;
};

/* Sorted by time, largest first. All zeros is an empty list. */
struct blame_list {
	struct blame *items;
	size_t count, capacity;
};

/* True for the item that sums what has no name, or did not fit in its list. */
bool blame_is_other(const struct blame *blame);
/* Adds to that item. */
int blame_add_other(struct blame_list *list, double nanos, struct error *error);
/* The list takes its own references to the words. A negative time is subtracted from the list. */
int blame_add(struct blame_list *list, const struct blame *blame, struct error *error);
/* Adds each item of `from`, with its time multiplied by `factor`. */
int blame_merge(struct blame_list *into, const struct blame_list *from, double factor,
		struct error *error);
double blame_sum(const struct blame_list *list);
void blame_release(struct blame_list *list);

struct blame_text {
	char text[sizeof(struct words_text) + 192];
};

/* Describes the blame, as in "PUT > flush in fsync" or "process backup". */
struct blame_text blame_spell(const struct blame *blame);
/* The same, followed by the culprit's ids, as in "(PID 42, thread 45, id 7)". */
struct blame_text blame_spell_with_culprit(const struct blame *blame);

#endif
