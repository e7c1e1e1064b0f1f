/* SPDX-License-Identifier: MIT */
#include "collect/counters/stack_trace.h"

#define CUT_NAME "[truncated]"

static int add_step(struct stack_trace *trace, uint32_t path, struct source_line line,
		    struct error *error)
{
	if (array_reserve(trace->steps, trace->capacity, trace->count + 1, error))
		return -1;
	trace->steps[trace->count++] =
		(struct trace_step){ path, { words_hold(line.file), line.number } };
	return 0;
}

static int add_level(struct stack_trace *trace, struct accumulator *accumulator,
		     const struct level *level, struct error *error)
{
	const struct source *source = &level->source;
	uint32_t parent = stack_trace_path(trace);
	struct path_identity identity = {
		level->name, strlen(level->name), PATH_FRAME,
		accumulator_window(accumulator)->paths[parent].labels,
		source->is_inlined || source->is_kernel || source->build_id ? source : NULL
	};
	uint32_t path = accumulator_child_as(accumulator, parent, identity, error);

	return path ? add_step(trace, path, level->line, error) : -1;
}

int stack_trace_start(struct stack_trace *trace, struct accumulator *accumulator, uint32_t host,
		      uint32_t span, bool is_cut, struct error *error)
{
	stack_trace_clear(trace);
	trace->span = is_cut ? 0 : span;
	if (add_step(trace, host, (struct source_line){ 0 }, error))
		return -1;
	if (is_cut && accumulator_lose(accumulator, LOSS_DEEP_STACKS, 1, error))
		return -1;
	return is_cut ? add_level(trace, accumulator, &(struct level){ .name = CUT_NAME }, error)
		      : 0;
}

int stack_trace_add(struct stack_trace *trace, struct accumulator *accumulator,
		    const struct place *place, struct error *error)
{
	struct profile *window = accumulator_window(accumulator);
	size_t first = place && trace->span
			       ? place_levels_of_span(place, window->paths[trace->span].name)
			       : 0;

	if (!place || (place->module && profile_add_module(window, place->module, error)))
		return -1;
	trace->span = 0;
	if (first) {
		trace->steps[0].line = place->levels[first - 1].line;
		words_hold(trace->steps[0].line.file);
	}
	for (size_t level = first; level < place->count &&
				   window->paths[stack_trace_path(trace)].depth < PROFILE_DEPTH_MAX;
	     level++)
		if (add_level(trace, accumulator, &place->levels[level], error))
			return -1;
	return 0;
}

void stack_trace_clear(struct stack_trace *trace)
{
	while (trace->count)
		words_drop(trace->steps[--trace->count].line.file);
}

void stack_trace_release(struct stack_trace *trace)
{
	stack_trace_clear(trace);
	free(trace->steps);
	*trace = (struct stack_trace){ 0 };
}

uint32_t stack_trace_path(const struct stack_trace *trace)
{
	return trace->count ? trace->steps[trace->count - 1].path : 0;
}

int stack_trace_charge(const struct stack_trace *trace, struct accumulator *accumulator,
		       const struct amounts *amounts, bool at_death, struct error *error)
{
	const struct trace_step *step = trace->steps;

	if (!stack_trace_path(trace))
		return 0;
	for (; step + 1 < trace->steps + trace->count; step++)
		if (accumulator_add_line(accumulator, step[1].path, LINES_CALLS, step->line,
					 amounts, at_death, error))
			return -1;
	accumulator_add_amounts(accumulator, step->path, amounts);
	return accumulator_add_line(accumulator, step->path, LINES_OWN, step->line, amounts,
				    at_death, error);
}
