/* SPDX-License-Identifier: MIT */
/* --per-thread: gives each thread an outermost path, "[thread 4243 worker]", for its tree. */
#ifndef SPANBPF_COLLECT_ARENA_THREADS_H
#define SPANBPF_COLLECT_ARENA_THREADS_H

#include "collect/arena/capture.h"
#include "collect/counters/accumulator.h"
#include "os/process_threads.h"

/* Start with all zeros. */
struct thread_list {
	struct thread_record *records; /* by shard */
	size_t capacity;
};

/* Sets the capture's thread_paths. */
int thread_list_apply(struct thread_list *list, const struct process_handle *process,
		      struct capture *capture, bool baseline, struct accumulator *accumulator,
		      struct error *error);
void thread_list_release(struct thread_list *list);

/* Returns the outermost path of a thread, given its own id and its name; or 0 on failure. */
uint32_t thread_path_named(struct accumulator *accumulator, uint32_t tid, const char *name,
			   struct error *error);
/* Returns the outermost path of a thread, given its id on the host; or 0 on failure. */
uint32_t thread_path_of(struct accumulator *accumulator, uint32_t tid, struct error *error);

#endif
