/* SPDX-License-Identifier: MIT */
#include "collect/causes/sched_history.h"

#include "base/quantity.h"

#define TRACK_FIRST_INTERVALS 16
#define TRACK_INTERVALS_MAX 16384
#define ALL_INTERVALS_MAX 300000 /* about 36 MiB */
#define FUTEXES 256
/* The wake-up that ends a join comes after the exit. */
#define EXIT_GRACE_NANOS NANOS_PER_SECOND

const struct interval *track_at(const struct track *track, size_t index)
{
	return &track->ring[(track->first + index) & (track->capacity - 1)];
}

size_t track_ended_by(const struct track *track, int64_t nanos)
{
	size_t low = track->count, high = track->count;

	/*
	 * Searches back from the newest in growing steps, since the moment is nearly always recent.
	 */
	for (size_t step = 1; low && track_at(track, low - 1)->end > nanos; step *= 2) {
		high = low - 1;
		low = high > step ? high - step : 0;
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (track_at(track, middle)->end <= nanos)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A ring that can still grow has not wrapped, so its items keep their order. */
static int make_room(struct sched_history *history, struct track *track, struct error *error)
{
	size_t capacity = track->capacity ? 2 * track->capacity : TRACK_FIRST_INTERVALS;
	struct interval *ring;

	if (track->count < track->capacity)
		return 0;
	if (track->capacity && (track->forgotten_until || capacity > TRACK_INTERVALS_MAX ||
				history->intervals + capacity > ALL_INTERVALS_MAX)) {
		track->forgotten_until = track_at(track, 0)->end;
		track->first = (track->first + 1) % track->capacity;
		track->count--;
		return 0;
	}
	ring = reallocarray(track->ring, capacity, sizeof(*ring));
	if (!ring)
		return error_no_memory(error);
	history->intervals += capacity - track->capacity;
	track->ring = ring;
	track->capacity = capacity;
	return 0;
}

static int note_wake(struct sched_history *history, const struct interval *interval,
		     struct error *error)
{
	struct futex_history *futex;

	if (!history->futexes)
		history->futexes = calloc(FUTEXES, sizeof(*history->futexes));
	if (!history->futexes)
		return error_no_memory(error);
	futex = &history->futexes[interval->futex % FUTEXES];
	if (futex->futex != interval->futex)
		futex->count = 0;
	futex->futex = interval->futex;
	futex->wakers[futex->count++ % FUTEX_WAKES] = interval->waker;
	return 0;
}

/* One probe can end several calls at the same moment, from the innermost. */
static bool is_repeated(const struct interval *call, const struct interval *last)
{
	return call->end < last->end || (call->end == last->end && call->start > last->start) ||
	       (call->end == last->end && call->path == last->path);
}

int sched_history_add(struct sched_history *history, uint32_t tid, enum track_kind kind,
		      const struct interval *interval, struct error *error)
{
	struct thread_history *thread = keyed_array_at(&history->threads, tid, error);
	struct track *track = thread ? &thread->tracks[kind] : NULL;

	if (!track)
		return -1;
	thread->tid = tid;
	/* An exiting thread's long calls are sent again with each wake-up. */
	if (kind == TRACK_LONG_CALLS && track->count &&
	    is_repeated(interval, track_at(track, track->count - 1)))
		return 0;
	if (make_room(history, track, error))
		return -1;
	track->ring[(track->first + track->count++) % track->capacity] = *interval;
	return interval->blocked && interval->futex && interval->waker.kind == WAKER_WATCHED
		       ? note_wake(history, interval, error)
		       : 0;
}

void sched_history_note_exit(struct sched_history *history, uint32_t tid, int64_t nanos)
{
	struct error ignored;
	struct thread_history *thread = keyed_array_at(&history->threads, tid, &ignored);

	if (!thread)
		return;
	thread->tid = tid;
	thread->exit_nanos = nanos;
	history->exited++;
}

static void forget(struct sched_history *history, struct thread_history *thread)
{
	for (int kind = 0; kind < TRACK_KINDS; kind++) {
		history->intervals -= thread->tracks[kind].capacity;
		free(thread->tracks[kind].ring);
	}
	*thread = (struct thread_history){ 0 };
}

int sched_history_sweep(struct sched_history *history, int64_t now_nanos, struct error *error)
{
	size_t kept = 0;
	int result = 0;

	if (!history->exited)
		return 0;
	history->exited = 0;
	key_table_release(&history->threads.by_key);
	for (size_t index = 0; index < history->threads.count; index++) {
		struct thread_history thread = history->threads.items[index];

		history->threads.items[index] = (struct thread_history){ 0 };
		if (thread.exit_nanos && now_nanos - thread.exit_nanos > EXIT_GRACE_NANOS) {
			forget(history, &thread);
			continue;
		}
		history->exited += thread.exit_nanos != 0;
		history->threads.items[kept++] = thread;
		if (result == 0)
			result = key_table_add(&history->threads.by_key, thread.tid, (uint32_t)kept,
					       error);
	}
	history->threads.count = kept;
	return result;
}

void sched_history_release(struct sched_history *history)
{
	for (size_t index = 0; index < history->threads.count; index++)
		forget(history, &history->threads.items[index]);
	keyed_array_release(&history->threads);
	free(history->futexes);
}

const struct track *sched_history_track(const struct sched_history *history, uint32_t tid,
					enum track_kind kind)
{
	static const struct track empty;
	uint32_t number = key_table_find(&history->threads.by_key, tid);

	return number ? &history->threads.items[number - 1].tracks[kind] : &empty;
}

const struct futex_history *sched_history_futex(const struct sched_history *history, uint64_t futex)
{
	const struct futex_history *found =
		futex && history->futexes ? &history->futexes[futex % FUTEXES] : NULL;

	return found && found->futex == futex ? found : NULL;
}
