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
static int start_trace(struct stack_trace *trace, const struct watched_tracee *tracee,
		       const struct event *event, bool is_cut, struct error *error)
{
	struct accumulator *accumulator = tracee->context->accumulator;
	uint32_t span = engine_path_at(tracee->spans, event->address), host = span;

	if (span || !accumulator_is_per_thread(accumulator)) {
		if (syscall_descend(accumulator, &host, event->syscall, error))
			return -1;
	} else {
		host = thread_path_of(accumulator, event->tid, error);
		if (!host)
			return -1;
	}
	return stack_trace_start(trace, accumulator, host, span, is_cut, error);
}

static int add_kernel_frames(struct stack_trace *trace, const struct session_context *context,
			     const struct stack_event *copy, struct error *error)
{
	const uint64_t *addresses =
		(const void *)(copy->stack + STACK_KERNEL_OFFSET((size_t)copy->bytes));

	for (size_t frame = copy->kernel_frames; frame-- > 0;) {
		/* A return address may be past the end of the function that made the call. */
		const struct place *place =
			places_in_kernel(context->places, addresses[frame] - (frame > 0), error);

		if (!place || stack_trace_add(trace, context->accumulator, place, error))
			return -1;
		if (copy->event.kind == EVENT_BLOCKED_STACK &&
		    strcmp(place->levels[0].name, SWITCH_FUNCTION) == 0)
			break;
	}
	return 0;
}

int sample_trace_make(struct stack_trace *trace, const struct watched_tracee *tracee,
		      const struct stack_event *copy, const struct unwound_stack *stack,
		      struct error *error)
{
	struct accumulator *accumulator = tracee->context->accumulator;
	const struct place *places[UNWIND_FRAMES_MAX];
	size_t count = stack->count;

	stack_trace_clear(trace);
	for (size_t frame = 0; frame < count; frame++) {
		places[frame] = tracee_place(tracee->spans->tracee, stack->addresses[frame], error);
		if (!places[frame])
			return -1;
		if (places[frame]->is_runtime || (copy->event.kind == EVENT_BLOCKED_STACK &&
						  is_idle(accumulator, places[frame])))
			return 0;
	}
	/* The unwinder's last step was probably wrong if it led to no known code. */
	count -= stack->is_cut && count > 1 &&
		 strcmp(places[count - 1]->levels[0].name, UNKNOWN_CODE) == 0;
	if (start_trace(trace, tracee, &copy->event, stack->is_cut, error))
		return -1;
	while (count)
		if (stack_trace_add(trace, accumulator, places[--count], error))
			return -1;
	return add_kernel_frames(trace, tracee->context, copy, error);
}
