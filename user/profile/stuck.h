/* SPDX-License-Identifier: MIT */
/* A stuck thread, and the threads that it waits for through their mutexes. */
#ifndef SPANBPF_PROFILE_STUCK_H
#define SPANBPF_PROFILE_STUCK_H

#include "profile/blame.h"

#define STUCK_THREADS_MAX 16

/*
 * Each thread after the first holds the mutex that the one before it waits for. In a deadlock, the
 * last repeats an earlier one. All zeros is an empty chain.
 */
struct stuck_chain {
	int64_t unix_nanos; /* when it was seen */
	struct stuck_thread {
		uint32_t tid;
		struct words *path;		  /* NULL if it is in no span, or is not known */
		char syscall[SYSCALL_NAME_BYTES]; /* "" unless it is blocked in one */
	} * threads;
	size_t count, capacity;
};

/* The chain takes its own reference to the path. */
int stuck_add(struct stuck_chain *chain, const struct stuck_thread *thread, struct error *error);
bool stuck_is_deadlock(const struct stuck_chain *chain);
/* Keeps the chain that was seen later. */
int stuck_merge(struct stuck_chain *into, const struct stuck_chain *from, struct error *error);
void stuck_release(struct stuck_chain *chain);

#endif
