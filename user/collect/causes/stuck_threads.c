/* SPDX-License-Identifier: MIT */
#include "collect/causes/stuck_threads.h"

#include "collect/counters/syscall_names.h"
#include "os/procfs.h"

#include <pthread.h>

#define WAIT_NANOS_MIN (100 * NANOS_PER_MILLI)
#define LOCKED_WITH_WAITERS 2
#define FUTEX_TID_BITS 0x3fffffff

struct search {
	const struct watched_tracee *tracee;
	const struct watcher_reading *reading;
	int64_t unix_nanos;
	struct error *error;
};

/* glibc's mutex starts with its futex. Another kind of futex hardly ever has such words after it.
 */
static uint32_t owner_at(const struct watched_tracee *tracee, uint64_t futex)
{
	pthread_mutex_t mutex;
	int word;

	if (!futex || process_read(tracee_process(tracee->spans->tracee), futex, &mutex,
				   sizeof(mutex)) != sizeof(mutex))
		return 0;
	word = mutex.__data.__lock;
	/* A robust mutex, or one with priority inheritance, has its owner in the futex too. */
	return (word == LOCKED_WITH_WAITERS || (word & FUTEX_TID_BITS) == mutex.__data.__owner) &&
			       mutex.__data.__owner > 0 && mutex.__data.__nusers > 0
		       ? (uint32_t)mutex.__data.__owner
		       : 0;
}

static bool is_stuck(const struct search *search, const struct watched_thread *thread)
{
	return thread->key.pid == (uint32_t)search->tracee->pid && thread->blocked &&
	       thread->absent_since && !thread->woken_at &&
	       thread->absent_since + WAIT_NANOS_MIN <= search->tracee->captured_nanos;
}

/* A mutex has its owner's id in the owner's PID namespace, which is mostly the loader's too. */
static const struct watched_thread *find_stuck(const struct search *search, uint32_t own_tid,
					       bool is_foreign)
{
	const struct watcher_reading *reading = search->reading;

	for (size_t index = 0; index < reading->thread_count; index++)
		if (is_stuck(search, &reading->threads[index]) &&
		    (is_foreign ? procfs_own_id((pid_t)reading->tids[index])
				: reading->tids[index]) == own_tid)
			return &reading->threads[index];
	return NULL;
}

static int follow_owners(const struct search *search, size_t first, struct stuck_chain *chain)
{
	const struct watched_tracee *tracee = search->tracee;
	const struct watched_thread *thread = &search->reading->threads[first];
	uint32_t tid = procfs_own_id((pid_t)search->reading->tids[first]);
	bool is_foreign = tid != search->reading->tids[first];

	while (tid && chain->count < STUCK_THREADS_MAX && !stuck_is_deadlock(chain)) {
		struct stuck_thread link = { .tid = tid };

		syscall_name(!thread		   ? 0
			     : thread->kernel_work ? thread->kernel_work
						   : thread->syscall,
			     link.syscall);
		if ((thread && accumulator_spell(tracee->context->accumulator,
						 engine_path_at(tracee->spans, thread->key.address),
						 &link.path, search->error)) ||
		    stuck_add(chain, &link, search->error))
			return -1;
		tid = thread ? owner_at(tracee, thread->futex) : 0;
		thread = tid ? find_stuck(search, tid, is_foreign) : NULL;
	}
	return 0;
}

/* Of a path's stuck threads, the first is kept, unless a later one waits for a mutex. */
static int note_thread(const struct search *search, size_t index)
{
	const struct watched_tracee *tracee = search->tracee;
	const struct watched_thread *thread = &search->reading->threads[index];
	struct path *path = &accumulator_window(tracee->context->accumulator)
				     ->paths[engine_path_at(tracee->spans, thread->key.address)];
	struct stuck_chain *chain = path->notes ? &path->notes->stuck : NULL;

	if (!chain || !path->notes->open.count || path->kind == PATH_WAIT)
		return 0;
	if (chain->count && chain->unix_nanos == search->unix_nanos &&
	    (chain->count > 1 || !owner_at(tracee, thread->futex)))
		return 0;
	stuck_release(chain);
	chain->unix_nanos = search->unix_nanos;
	return follow_owners(search, index, chain);
}

int stuck_threads_note(const struct watched_tracee *tracee, const struct watcher_reading *reading,
		       struct error *error)
{
	const struct search search = { tracee, reading,
				       (int64_t)tracee->captured_nanos +
					       tracee->context->timebase.unix_offset_nanos,
				       error };

	for (size_t index = 0; tracee->context->options->why && index < reading->thread_count;
	     index++)
		if (is_stuck(&search, &reading->threads[index]) && note_thread(&search, index))
			return -1;
	return 0;
}
