/* SPDX-License-Identifier: MIT */
#include "collect/causes/sample_traces.h"

#include "code/places/places.h"
#include "collect/arena/threads.h"
#include "collect/counters/syscall_names.h"

/* In the stack of a thread that blocks, all that this function has called is the profiler's. */
#define SWITCH_FUNCTION "__schedule"

static bool is_idle(const struct accumulator *accumulator, const struct place *place)
{
	for (size_t level = 0; level < place->count; level++)
		if (accumulator_is_idle(accumulator, place->levels[level].name,
					strlen(place->levels[level].name)))
			return true;
	return false;
}

/* The stack goes under the span that it was taken in, or else its thread, or the root. */
static int find_host(struct located_stack *located, const struct watched_tracee *tracee,
		     struct error *error)
{
	struct accumulator *accumulator = tracee->context->accumulator;

	located->host = located->span = engine_path_at(tracee->spans, located->event.address);
	if (located->span || !accumulator_is_per_thread(accumulator))
		return syscall_descend(accumulator, &located->host, located->event.syscall, error);
	located->host = thread_path_of(accumulator, located->event.tid, error);
	return located->host ? 0 : -1;
}

int located_stack_fill(struct located_stack *located, const struct watched_tracee *tracee,
		       const struct stack_event *copy, const struct unwound_stack *stack,
		       struct error *error)
{
	const uint64_t *in_kernel =
		(const void *)(copy->stack + STACK_KERNEL_OFFSET((size_t)copy->bytes));

	located->event = copy->event;
	located->is_cut = stack->is_cut;
	located->count = located->kernel_count = copy->kernel_frames;
	/* A return address may be past the end of the function that made the call. */
	for (size_t frame = 0; frame < copy->kernel_frames; frame++)
		located->frames[frame] =
			(struct code_address){ NULL, in_kernel[frame] - (frame > 0) };
	for (size_t frame = 0; frame < stack->count; frame++)
		located->frames[located->count++] =
			tracee_locate(tracee->spans->tracee, stack->addresses[frame]);
	return find_host(located, tracee, error);
}

static int add_kernel_frames(struct stack_trace *trace, const struct session_context *context,
			     const struct located_stack *located, struct error *error)
{
	for (size_t frame = located->kernel_count; frame-- > 0;) {
		const struct place *place =
			places_in_kernel(context->places, located->frames[frame].address, error);

		if (!place || stack_trace_add(trace, context->accumulator, place, error))
			return -1;
		if (located->event.kind == EVENT_BLOCKED_STACK &&
		    strcmp(place->levels[0].name, SWITCH_FUNCTION) == 0)
			break;
	}
	return 0;
}

int sample_trace_make(struct stack_trace *trace, const struct watched_tracee *tracee,
		      const struct located_stack *located, struct error *error)
{
	struct accumulator *accumulator = tracee->context->accumulator;
	const struct place *places[UNWIND_FRAMES_MAX];
	size_t count = located->count - located->kernel_count;

	stack_trace_clear(trace);
	for (size_t frame = 0; frame < count; frame++) {
		places[frame] = tracee_place(tracee->spans->tracee,
					     located->frames[located->kernel_count + frame], error);
		if (!places[frame])
			return -1;
		if (places[frame]->is_runtime || (located->event.kind == EVENT_BLOCKED_STACK &&
						  is_idle(accumulator, places[frame])))
			return 0;
	}
	/* The unwinder's last step was probably wrong if it led to no known code. */
	count -= located->is_cut && count > 1 &&
		 strcmp(places[count - 1]->levels[0].name, UNKNOWN_CODE) == 0;
	if (stack_trace_start(trace, accumulator, located->host, located->span, located->is_cut,
			      error))
		return -1;
	while (count)
		if (stack_trace_add(trace, accumulator, places[--count], error))
			return -1;
	return add_kernel_frames(trace, tracee->context, located, error);
}
