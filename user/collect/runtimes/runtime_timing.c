/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/runtime_timing.h"

#include "base/now.h"
#include "profile/select.h"

/* The least time between two passes that take back the grants of untimed calls. */
#define TAKE_BACK_NANOS (500 * NANOS_PER_MILLI)

static bool is_watched(const struct attached_runtime *runtime, uint32_t node)
{
	const struct text_list *patterns = &runtime->context->options->watched;
	const struct profile *window = accumulator_window(runtime->plan->accumulator);
	uint32_t path = arena_reader_path(runtime->reader, node);

	for (size_t index = 0; path && index < patterns->count; index++)
		if (selection_matches(window, path, patterns->items[index]))
			return true;
	return false;
}

static int mark_watched(struct attached_runtime *runtime, uint64_t deadline, struct error *error)
{
	const struct arena_view *view = &runtime->arena->view;
	struct arena_node *nodes = (void *)(view->memory + view->layout.nodes);
	struct watched_nodes *watched = &runtime->watched;

	for (; runtime->context->options->watched.count &&
	       watched->looked_at < arena_reader_nodes_known(runtime->reader);
	     watched->looked_at++) {
		if (!is_watched(runtime, watched->looked_at))
			continue;
		if (array_reserve(watched->items, watched->capacity, watched->count + 1, error))
			return -1;
		watched->items[watched->count++] = watched->looked_at;
	}
	/* Relaxed: no other value depends on this one. */
	for (size_t index = 0; index < watched->count; index++)
		__atomic_store_n(&nodes[watched->items[index]].watched_until, deadline,
				 __ATOMIC_RELAXED);
	return 0;
}

int runtime_timing_renew(struct attached_runtime *runtime, struct error *error)
{
	struct arena_file *arena = runtime->arena;
	bool sampled = runtime->context->options->sampled;
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	uint64_t deadline = runtime_deadline(runtime);

	if (!arena->view.can_sample)
		return 0;
	if (!sampled && !runtime->next_take_back_nanos)
		arena_file_want_exact(arena);
	if (sampled && mark_watched(runtime, deadline, error))
		return -1;
	if (sampled && !arena_file_other_wants_exact(arena))
		CONTROL_SET(arena, sample_until, deadline);
	/*
	 * A loader that wants exact times may have stored its 0 just before our store, so ask
	 * again.
	 */
	if (!sampled || arena_file_other_wants_exact(arena))
		CONTROL_SET(arena, sample_until, 0);
	if (now < runtime->next_take_back_nanos)
		return 0;
	runtime->next_take_back_nanos = now + TAKE_BACK_NANOS;
	return capture_take_back_grants(&runtime->capture, &arena->view,
					span_clock_read(arena->clock), error);
}
