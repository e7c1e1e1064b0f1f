/* SPDX-License-Identifier: MIT */
#include "collect/causes/consumers.h"

#include "collect/counters/syscall_names.h"

/* A wait is looked at in this many moments, so that a long one costs no more than a short one. */
#define MOMENTS 16

/* Returns the span that the thread was in, or 0 if it is not known. Sets what it did there. */
static uint32_t look_at(const struct watched_tracee *tracee, uint32_t tid, int64_t moment,
			struct blame *doing)
{
	const struct track *absences = sched_history_track(tracee->history, tid, TRACK_ABSENCES);
	size_t next = track_ended_by(absences, moment);
	const struct interval *absence = next < absences->count ? track_at(absences, next) : NULL;
	const struct call_sample *sample;

	if (absence && absence->start <= moment) {
		doing->activity = absence->blocked ? ACTIVITY_BLOCKED : ACTIVITY_RUN_QUEUE;
		syscall_name(absence->blocked ? absence->syscall : 0, doing->syscall);
		return absence->path;
	}
	sample = call_samples_near(tracee->call_samples, tid, moment);
	return sample ? sample->path : 0;
}

int consumers_note_wait(const struct watched_tracee *tracee, uint32_t record, uint32_t tid,
			int64_t start, int64_t end, struct error *error)
{
	struct accumulator *accumulator = tracee->context->accumulator;
	struct path *paths = accumulator_window(accumulator)->paths;
	int64_t step = (end - start) / MOMENTS;

	if (!tracee->context->options->why || step <= 0)
		return 0;
	if (!notes_make(&paths[record].notes, error))
		return -1;
	for (int moment = 0; moment < MOMENTS; moment++) {
		struct blame_list *list = &paths[record].notes->own[OWN_CONSUMER_IN];
		struct blame doing = { .nanos = (double)step };
		uint32_t path = look_at(tracee, tid, start + moment * step + step / 2, &doing);

		if (!path || paths[path].kind == PATH_WAIT
			    ? blame_add_other(list, doing.nanos, error)
			    : accumulator_spell(accumulator, path, &doing.path, error) ||
				      blame_add(list, &doing, error))
			return -1;
	}
	return 0;
}

int consumers_note_slowest(const struct watched_tracee *tracee, int64_t since, struct error *error)
{
	const struct profile *window = accumulator_window(tracee->context->accumulator);

	for (uint32_t path = 1; tracee->context->options->why && path < window->path_count;
	     path++) {
		const struct notes *notes = window->paths[path].notes;

		if (window->paths[path].kind != PATH_RECORD || !notes || notes->slow_count)
			continue;
		for (size_t index = 0; index < notes->slowest.count; index++) {
			const struct call *call = &notes->slowest.calls[index];
			int64_t start = call->start_unix_nanos -
					tracee->context->timebase.unix_offset_nanos;

			if (call->pid == (uint32_t)tracee->pid &&
			    start + call->duration_nanos > since &&
			    consumers_note_wait(tracee, path, call->tid, start,
						start + call->duration_nanos, error))
				return -1;
		}
	}
	return 0;
}
