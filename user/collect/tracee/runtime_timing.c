/* SPDX-License-Identifier: MIT */
/* Whether a program samples its timing, and which of its paths may not. tracee.h declares this. */
#include "collect/tracee/tracee.h"
#include "profile/select.h"

#define TAKE_BACK_NANOS (500 * NANOS_PER_MILLI)

static bool is_watched(const struct collector *collector, uint32_t path)
{
	const struct text_list *patterns = &collector->options->watched;

	for (size_t index = 0; path && index < patterns->count; index++)
		if (selection_matches(collector->spans->window, path, patterns->items[index]))
			return true;
	return false;
}

static int mark_watched(struct tracee *tracee, struct collector *collector, uint64_t deadline,
			struct error *error)
{
	struct arena_node *nodes =
		(void *)(tracee->arena.view.memory + tracee->arena.view.layout.nodes);
	struct watched_nodes *watched = &tracee->watched;

	for (; collector->options->watched.count && watched->looked_at < tracee->reader.nodes_known;
	     watched->looked_at++) {
		if (!is_watched(collector, arena_reader_path(&tracee->reader, watched->looked_at)))
			continue;
		if (array_reserve(watched->items, watched->capacity, watched->count + 1, error))
			return -1;
		watched->items[watched->count++] = watched->looked_at;
	}
	/* Relaxed: the value stands alone. */
	for (size_t index = 0; index < watched->count; index++)
		__atomic_store_n(&nodes[watched->items[index]].watched_until, deadline,
				 __ATOMIC_RELAXED);
	return 0;
}

int tracee_keep_timing(struct tracee *tracee, struct collector *collector, struct error *error)
{
	struct arena_file *arena = &tracee->arena;
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	uint64_t deadline;

	if (!tracee_has_arena(tracee) || !arena->view.can_sample)
		return 0;
	deadline = tracee_deadline(tracee, collector);
	if (!collector->options->sampled && !tracee->next_take_back_nanos)
		arena_file_want_exact(arena);
	if (collector->options->sampled && mark_watched(tracee, collector, deadline, error))
		return -1;
	if (collector->options->sampled && !arena_file_other_wants_exact(arena))
		CONTROL_SET(arena, sample_until, deadline);
	/* Asked again, as such a loader may have come, and stored its 0, just before that. */
	if (!collector->options->sampled || arena_file_other_wants_exact(arena))
		CONTROL_SET(arena, sample_until, 0);
	if (now < tracee->next_take_back_nanos)
		return 0;
	tracee->next_take_back_nanos = now + TAKE_BACK_NANOS;
	return capture_take_back_grants(&tracee->capture, &arena->view,
					span_clock_read(arena->clock), error);
}
