/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_allocations.h"

#include "collect/arena/arena_names.h"

/* The runtime's frames are those through which a patched function was called. */
static int make_trace(struct pass *pass, struct node_record *record,
		      const struct copied_name *stack)
{
	const struct function_namer *namer = &pass->snapshot->namer;
	size_t count = stack->name.length / sizeof(stack->addresses[0]);
	bool is_cut = count && stack->addresses[count - 1] == NAME_STACK_CUT;
	uint32_t host = record->position.path;

	record->needs_trace = false;
	if (!record->trace)
		record->trace = calloc(1, sizeof(*record->trace));
	if (!record->trace)
		return error_no_memory(pass->error);
	if (stack_trace_start(record->trace, pass->accumulator, host,
			      host == record->thread_path ? 0 : host, is_cut, pass->error))
		return -1;
	for (count -= is_cut; count-- > 0;) {
		const struct place *place =
			namer->place(namer->context, stack->addresses[count], pass->error);

		if (!place ||
		    (!place->is_runtime &&
		     stack_trace_add(record->trace, pass->accumulator, place, pass->error)))
			return -1;
	}
	return 0;
}

static int add_deltas(struct pass *pass, struct node_record *record, const struct arena_node *node)
{
	uint32_t index = record->trace ? stack_trace_path(record->trace) : record->position.path;
	struct path *path = &pass->window->paths[index];
	uint64_t allocations = advance(pass, &record->allocations, SHARED_READ(node->allocations));
	uint64_t bytes =
		advance(pass, &record->allocated_bytes, SHARED_READ(node->allocated_bytes));
	uint64_t in_use = SHARED_READ(node->in_use_bytes) - record->in_use_base;
	uint32_t blocks = SHARED_READ(node->in_use_blocks) - record->in_use_blocks_base;
	bool at_death = pass->snapshot->kind == ARENA_LAST;
	struct amounts sampled = { 0 };

	if (pass->snapshot->kind == ARENA_BASELINE) {
		record->in_use_base += in_use;
		record->in_use_blocks_base += blocks;
	}
	/* What is outside every span is shown only with stacks. */
	if (pass->snapshot->kind == ARENA_BASELINE || record->is_mixed ||
	    (record->position.path == record->thread_path && !pass->snapshot->namer.place))
		return 0;
	/* The value falls below its baseline if older blocks have been freed. */
	in_use = in_use <= DELTA_MAX ? in_use : 0;
	blocks = in_use && blocks <= INT32_MAX ? blocks : 0;
	*path_column(path, METRIC_IN_USE) += in_use;
	*path_column(path, METRIC_IN_USE_BLOCKS) += blocks;
	if (at_death)
		accumulator_keep_levels(pass->accumulator, index, 0, in_use, blocks);
	if (record->state != NODE_STACK) {
		*path_column(path, METRIC_ALLOCATIONS) += allocations;
		*path_column(path, METRIC_ALLOCATED) += bytes;
		return 0;
	}
	sampled.of[AMOUNT_ALLOCATIONS] = (double)allocations;
	sampled.of[AMOUNT_ALLOCATED] = (double)bytes;
	sampled.of[AMOUNT_IN_USE] = (double)in_use;
	return record->trace && (bytes || in_use)
		       ? stack_trace_charge(record->trace, pass->accumulator, &sampled, at_death,
					    pass->error)
		       : 0;
}

int arena_allocations_apply(struct pass *pass, struct node_record *record,
			    const struct arena_node *node)
{
	struct copied_name stack;

	if (record->needs_trace && pass->snapshot->namer.is_hurried &&
	    pass->snapshot->kind == ARENA_RUNNING)
		return 0;
	if (record->needs_trace &&
	    arena_name_copy(pass->snapshot->view, SHARED_READ(node->name), &stack) &&
	    make_trace(pass, record, &stack))
		return -1;
	return add_deltas(pass, record, node);
}
