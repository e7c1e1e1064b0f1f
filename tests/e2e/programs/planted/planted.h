/* SPDX-License-Identifier: MIT */
/*
 * Services with a planted cause of a slow tail. A scenario's number is how large the cause is, in
 * milliseconds unless it says otherwise, and 0 removes it. A culprit prints its thread's id.
 */
#ifndef PLANTED_H
#define PLANTED_H

#include "../subject.h"

#define MILLI 1000000L
#define WORK_NANOS 200000
#define REST_MILLIS 12	/* between two turns of a culprit */
#define CULPRIT_ID 7000 /* a culprit's first request has this id */

/* Stays a function of its own, with a frame, even if it ends in a call. */
#define UNMARKED static __attribute__((noinline))
#define KEEP_FRAME() __asm__ __volatile__("")

extern long size;
extern const struct scenario cpu_scenarios[], lock_scenarios[], memory_scenarios[],
	outside_scenarios[], queue_scenarios[];

/* Runs 1,000 requests. The environment may set their NAME, and the number of THREADS that share
 * them. */
void serve(void (*inside)(void));
void nothing(void);
/* True for one request in 40, unless the cause is removed. */
int is_rare(void);
void rest(long millis);
void report_own_id(void);
/* The child is not profiled, and ends with its parent. */
void start_outsider(const char *name, void *(*body)(void *));

#endif
