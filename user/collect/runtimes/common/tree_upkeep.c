/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/common/tree_upkeep.h"

#include "base/now.h"
#include "code/probes/choice.h"
#include "profile/select.h"

#include <stdio.h>
#include <stdlib.h>

/* The least time between two passes that take back the grants of untimed calls. */
#define TAKE_BACK_NANOS (500 * NANOS_PER_MILLI)

static int find_watched(struct arena_tree *tree, const struct text_list *patterns,
			const struct profile *window, struct error *error)
{
	for (; patterns->count && tree->looked_at < arena_reader_nodes_known(tree->reader);
	     tree->looked_at++) {
		uint32_t path = arena_reader_path(tree->reader, tree->looked_at);
		bool is_watched = false;

		for (size_t index = 0; path && index < patterns->count; index++)
			is_watched |= selection_matches(window, path, patterns->items[index]);
		if (!is_watched)
			continue;
		if (array_reserve(tree->watched, tree->watched_capacity, tree->watched_count + 1,
				  error))
			return -1;
		tree->watched[tree->watched_count++] = tree->looked_at;
	}
	return 0;
}

int arena_tree_tend(struct arena_tree *tree, const struct arena_view *view, enum span_clock clock,
		    const struct session_context *context, const struct runtime_plan *plan,
		    struct error *error)
{
	struct arena_node *nodes = (void *)(view->memory + view->layout.nodes);
	uint64_t cycles = span_clock_read(clock),
		 deadline = cycles +
			    (uint64_t)(DEADLINE_NANOS * context->timebase.cycles_per_nano[clock]);
	int64_t now = clock_nanos(CLOCK_MONOTONIC);

	if (context->options->sampled && find_watched(tree, &context->options->watched,
						      accumulator_window(plan->accumulator), error))
		return -1;
	/* Relaxed: no other value depends on this one. */
	for (size_t index = 0; index < tree->watched_count; index++)
		__atomic_store_n(&nodes[tree->watched[index]].watched_until, deadline,
				 __ATOMIC_RELAXED);
	if (now < tree->next_take_back_nanos)
		return 0;
	tree->next_take_back_nanos = now + TAKE_BACK_NANOS;
	return capture_take_back_grants(&tree->capture, view, cycles, error);
}

bool arena_tree_name_function(const struct session_context *context, struct tracee *tracee,
			      uint64_t address, char *text, size_t size)
{
	struct code_name name = tracee_name_function(tracee, address);

	snprintf(text, size, "%.*s", (int)name_kept_bytes(name.text), name.text);
	/* An address inside a function comes from a patched padding, which may be another loader's.
	 */
	if (name.symbol && name.symbol->address + name.module->bias != address &&
	    !key_table_find(&context->patched_bodies, address))
		return false;
	return choice_shows(&context->options->probes, name.module ? name.module->path : "",
			    name.symbol ? name.symbol->raw : name.text);
}
