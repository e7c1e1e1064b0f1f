/* SPDX-License-Identifier: MIT */
#include "collect/causes/mutex_owners.h"

#include "os/procfs.h"

#include <pthread.h>

#define WAIT_NANOS_MIN (100 * NANOS_PER_MILLI)
#define LOCKED_WITH_WAITERS 2
#define FUTEX_TID_BITS 0x3fffffff

/* glibc's mutex starts with its futex. Another kind of futex hardly ever has such words after it.
 */
static uint32_t owner_at(const struct watched_tracee *tracee, uint64_t futex)
{
	pthread_mutex_t mutex;
	int word;

	if (process_read(tracee_process(tracee->spans->tracee), futex, &mutex, sizeof(mutex)) !=
	    sizeof(mutex))
		return 0;
	word = mutex.__data.__lock;
	/* A robust mutex, or one with priority inheritance, has its owner in the futex too. */
	return (word == LOCKED_WITH_WAITERS || (word & FUTEX_TID_BITS) == mutex.__data.__owner) &&
			       mutex.__data.__owner > 0 && mutex.__data.__nusers > 0
		       ? (uint32_t)mutex.__data.__owner
		       : 0;
}

static void note_owner(const struct watched_tracee *tracee, uint32_t path, uint32_t own_tid,
		       uint32_t owner)
{
	struct notes *notes = accumulator_window(tracee->context->accumulator)->paths[path].notes;

	for (size_t index = 0; notes && index < notes->open.count; index++)
		if (notes->open.calls[index].tid == own_tid)
			notes->open.calls[index].holder_tid = owner;
}

void mutex_owners_note(const struct watched_tracee *tracee, const struct watcher_reading *reading)
{
	for (size_t index = 0; index < reading->thread_count; index++) {
		const struct watched_thread *thread = &reading->threads[index];
		uint32_t owner;

		if (thread->key.pid != (uint32_t)tracee->pid || !thread->futex ||
		    !thread->blocked || !thread->absent_since || thread->woken_at ||
		    thread->absent_since + WAIT_NANOS_MIN > tracee->captured_nanos)
			continue;
		owner = owner_at(tracee, thread->futex);
		if (owner)
			note_owner(tracee, engine_path_at(tracee->spans, thread->key.address),
				   procfs_own_id((pid_t)reading->tids[index]), owner);
	}
}
