/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/linked/runtime_timing.h"

int runtime_timing_renew(struct linked_runtime *runtime, struct error *error)
{
	struct arena_file *arena = runtime->arena;
	bool sampled = runtime->context->options->sampled;
	uint64_t deadline = runtime_deadline(runtime);

	if (!arena->view.can_sample)
		return 0;
	if (!sampled && !runtime->tree.next_take_back_nanos)
		arena_file_want_exact(arena);
	if (sampled && !arena_file_other_wants_exact(arena))
		CONTROL_SET(arena, sample_until, deadline);
	/*
	 * A loader that wants exact times may have stored its 0 just before our store, so ask
	 * again.
	 */
	if (!sampled || arena_file_other_wants_exact(arena))
		CONTROL_SET(arena, sample_until, 0);
	return arena_tree_tend(&runtime->tree, &arena->view, arena->clock, runtime->context,
			       runtime->plan, error);
}
