/* SPDX-License-Identifier: MIT */
/*
 * Times each thread's absences from its CPU, from perf's records of context switches. Those say
 * whether a thread was preempted, but not when a blocked one was woken. So the scheduler's total of
 * a thread's waits for a CPU is shared out among its wake-ups.
 */
#ifndef SPANBPF_COLLECT_ROOTLESS_ABSENCES_H
#define SPANBPF_COLLECT_ROOTLESS_ABSENCES_H

#include "base/sorted_table.h"
#include "collect/rootless/charge_table.h"

struct perf_thread {
	uint64_t tid;
	uint32_t own_tid;
	pid_t source; /* it may have two sets of events; this is the thread that its own were opened
			 on */
	struct watched_thread watched;
	/* Its waits for a CPU: by the scheduler's count, and as far as they have been charged. */
	uint64_t queued_nanos, charged_nanos;
	uint64_t read_nanos; /* when the first was read */
	uint32_t wakeups;    /* that wait to be charged */
	bool has_exited;
};

/* Start with all zeros. */
struct absences {
	SORTED_TABLE(struct perf_thread) threads;
	struct event *ended; /* since the last settling; EVENT_BLOCKED or EVENT_RUN_QUEUE */
	size_t ended_count, ended_capacity;
};

/* Finds or adds a thread. Returns NULL on failure. The pointer is good until the next call. */
struct perf_thread *absences_thread(struct absences *absences, uint32_t tid, struct error *error);
void absences_begin(struct perf_thread *thread, uint64_t span_address, bool is_blocked,
		    uint64_t nanos);
int absences_end(struct absences *absences, struct perf_thread *thread, uint64_t nanos,
		 struct error *error);
/* Charges those that have ended, and forgets the threads that have exited. `events` may be NULL. */
int absences_settle(struct absences *absences, struct charge_table *charges,
		    struct event_queue *events, uint64_t now_nanos, struct error *error);
void absences_release(struct absences *absences);

#endif
