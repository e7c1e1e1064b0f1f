/* SPDX-License-Identifier: MIT */
#include "collect/causes/samples.h"

#include "collect/counters/syscall_names.h"
#include "collect/tracee/tracee.h"

#include <bpf/bpf.h>

#define CUT_NAME "[truncated]"

struct frame_name {
	char *text;
	bool is_runtime;
};

struct long_wait {
	uint64_t since, given_until;
	uint32_t path;
};

static const struct frame_name *name_at(struct tracee *tracee, uint64_t address,
					struct error *error)
{
	struct frame_name *name = keyed_array_at(&tracee->samples.names, address, error);

	if (name && !name->text) {
		struct code_name found = modules_name(&tracee->modules, address);

		*name = (struct frame_name){ strdup(found.text),
					     found.symbol && found.symbol->is_runtime };
	}
	if (name && !name->text)
		(void)error_no_memory(error);
	return name && name->text ? name : NULL;
}

static int descend(struct accumulator *accumulator, uint32_t *path, const char *name,
		   struct error *error)
{
	*path = accumulator_child(accumulator, *path, name, strlen(name), PATH_FRAME, error);
	return *path ? 0 : -1;
}

/* The span that it was in, or else its thread or the root. */
static int find_host(const struct tracee *tracee, struct accumulator *accumulator,
		     const struct event *event, uint32_t *span, uint32_t *host, struct error *error)
{
	*host = *span = tracee_path_at(tracee, event->address);
	if (*span || !accumulator->per_thread)
		return syscall_descend(accumulator, host, event->syscall, error);
	*host = thread_path_of(accumulator, event->tid, error);
	return *host ? 0 : -1;
}

/* Sets `*path` to 0 for a stack inside the runtime, whose time is no part of any net time. */
static int find_path(struct tracee *tracee, struct accumulator *accumulator,
		     const struct stack_event *copy, uint32_t *path, struct error *error)
{
	struct unwound_stack stack;
	const struct frame_name *name;
	uint32_t span;

	*path = 0;
	if (modules_unwind(&tracee->modules, copy, &stack, error))
		return -1;
	for (size_t frame = 0; frame < stack.count; frame++) {
		name = name_at(tracee, stack.addresses[frame], error);
		if (!name || name->is_runtime)
			return name ? 0 : -1;
	}
	if (find_host(tracee, accumulator, &copy->event, &span, path, error) ||
	    (stack.is_cut && (descend(accumulator, path, CUT_NAME, error) ||
			      accumulator_lose(accumulator, LOSS_DEEP_STACKS, 1, error))))
		return -1;
	for (size_t frame = stack.count; frame-- > 0;) {
		name = name_at(tracee, stack.addresses[frame], error);
		/* The outermost is the function that holds the span, often of the same name. */
		if (frame + 1 == stack.count && span &&
		    strcmp(name->text, accumulator->window->paths[span].name) == 0)
			continue;
		if (descend(accumulator, path, name->text, error))
			return -1;
	}
	return 0;
}

static void give_blocked_time(struct accumulator *accumulator, uint32_t path, uint64_t from,
			      uint64_t to)
{
	if (path && to > from)
		accumulator->frame_times[path].blocked_nanos += (double)(to - from);
}

int samples_add(struct tracee *tracee, struct collector *collector, const struct stack_event *copy,
		struct error *error)
{
	const struct event *event = &copy->event;
	uint64_t period = watcher_programs(collector->watcher)->sample_nanos;
	uint32_t number = key_table_find(&tracee->samples.waits.by_key, event->tid), path;
	const struct long_wait *wait = number ? &tracee->samples.waits.items[number - 1] : NULL;
	struct accumulator *accumulator = &collector->accumulator;

	if (event->end < tracee->baseline_nanos)
		return 0;
	if (event->kind == EVENT_BLOCKED_STACK && wait && wait->since == event->start) {
		give_blocked_time(accumulator, wait->path, wait->given_until, event->end);
		return 0;
	}
	if (find_path(tracee, accumulator, copy, &path, error))
		return -1;
	if (event->kind == EVENT_BLOCKED_STACK) {
		give_blocked_time(accumulator, path,
				  event->end - event->start < period ? event->end - period
								     : event->start,
				  event->end);
	} else if (path) {
		accumulator->frame_times[path].running_nanos += (double)period;
		accumulator->window->paths[path].values[METRIC_SAMPLES]++;
	}
	return 0;
}

static int add_waiting(struct tracee *tracee, struct collector *collector, uint32_t tid,
		       uint64_t since, struct error *error)
{
	struct long_wait *wait = keyed_array_at(&tracee->samples.waits, tid, error);
	struct stack_event copy;

	if (!wait)
		return -1;
	if (wait->since != since) {
		if (bpf_map_lookup_elem(watcher_map(collector->watcher, "blocked_stacks"), &tid,
					&copy) != 0 ||
		    copy.event.start != since)
			return 0;
		*wait = (struct long_wait){
			since, since > tracee->baseline_nanos ? since : tracee->baseline_nanos, 0
		};
		if (find_path(tracee, &collector->accumulator, &copy, &wait->path, error))
			return -1;
	}
	give_blocked_time(&collector->accumulator, wait->path, wait->given_until,
			  tracee->captured_nanos);
	wait->given_until = tracee->captured_nanos;
	return 0;
}

int samples_add_waiting(struct tracee *tracee, struct collector *collector, struct error *error)
{
	const struct watcher_reading *reading = collector->reading;
	uint64_t period = watcher_programs(collector->watcher)->sample_nanos;

	for (size_t index = 0; index < reading->thread_count; index++) {
		const struct watched_thread *thread = &reading->threads[index];

		if (thread->key.pid == (uint32_t)tracee->process.pid && thread->absent_since &&
		    thread->blocked && !thread->woken_at &&
		    thread->absent_since + period < tracee->captured_nanos &&
		    add_waiting(tracee, collector, reading->tids[index], thread->absent_since,
				error))
			return -1;
	}
	return 0;
}

void samples_forget_names(struct sample_book *book)
{
	for (size_t index = 0; index < book->names.count; index++)
		free(book->names.items[index].text);
	keyed_array_release(&book->names);
}

void samples_release(struct sample_book *book)
{
	samples_forget_names(book);
	keyed_array_release(&book->waits);
}
