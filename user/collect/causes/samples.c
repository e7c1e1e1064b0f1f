/* SPDX-License-Identifier: MIT */
#include "collect/causes/samples.h"

#include "code/files/unwinder.h"
#include "code/probes/spin_loop.h"
#include "collect/arena/threads.h"
#include "collect/counters/syscall_names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define CUT_NAME "[truncated]"

struct frame_name {
	char *text;
	bool is_runtime, is_idle;
	bool was_decoded, is_spin_loop;
};

/* A wait that was given time at a snapshot, before it had ended. */
struct long_wait {
	uint64_t since, given_until;
	uint32_t path;
};

struct sample_book {
	const struct watched_tracee *tracee;
	struct accumulator *accumulator;
	struct modules *modules;
	struct unwinder *unwinder;
	uint64_t period_nanos;
	bool adds_frames;		      /* false if the samples are only for slow calls */
	KEYED_ARRAY(struct frame_name) names; /* by address */
	uint64_t names_version;		      /* of the modules, when the names were looked up */
	KEYED_ARRAY(struct long_wait) waits;  /* by thread */
};

struct sample_book *samples_new(const struct watched_tracee *tracee, struct error *error)
{
	struct sample_book *book = calloc(1, sizeof(*book));

	if (!book) {
		(void)error_no_memory(error);
		return NULL;
	}
	book->tracee = tracee;
	book->accumulator = tracee->context->accumulator;
	book->modules = tracee_modules(tracee->spans->tracee);
	book->period_nanos = tracee->context->watcher->sample_nanos;
	book->adds_frames = tracee->context->options->stack_hertz > 0;
	book->unwinder = unwinder_new(book->modules, error);
	if (book->unwinder)
		return book;
	free(book);
	return NULL;
}

static void forget_names(struct sample_book *book)
{
	for (size_t index = 0; index < book->names.count; index++)
		free(book->names.items[index].text);
	keyed_array_release(&book->names);
}

void samples_free(struct sample_book *book)
{
	if (!book)
		return;
	unwinder_free(book->unwinder);
	forget_names(book);
	keyed_array_release(&book->waits);
	free(book);
}

static struct frame_name *name_at(struct sample_book *book, uint64_t address, struct error *error)
{
	struct frame_name *name = keyed_array_at(&book->names, address, error);

	if (name && !name->text) {
		struct code_name found = modules_name(book->modules, address);

		*name = (struct frame_name){ .text = strdup(found.text),
					     .is_runtime = found.symbol && found.symbol->is_runtime,
					     .is_idle = accumulator_is_idle(book->accumulator,
									    found.text,
									    strlen(found.text)) };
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

/*
 * Finds the path that a stack goes under: the span that it was taken in, its thread, or the root.
 */
static int find_host(const struct sample_book *book, const struct event *event, uint32_t *span,
		     uint32_t *host, struct error *error)
{
	*host = *span = engine_path_at(book->tracee->spans, event->address);
	if (*span || !accumulator_is_per_thread(book->accumulator))
		return syscall_descend(book->accumulator, host, event->syscall, error);
	*host = thread_path_of(book->accumulator, event->tid, error);
	return *host ? 0 : -1;
}

/* Sets `*path` to 0 for a stack inside the runtime, whose time is no part of any net time, and for
 * one that waits in a function of --idle. */
static int find_path(struct sample_book *book, const struct event *event,
		     const struct unwound_stack *stack, uint32_t *path, struct error *error)
{
	struct accumulator *accumulator = book->accumulator;
	const struct frame_name *name;
	uint32_t span;

	*path = 0;
	for (size_t frame = 0; frame < stack->count; frame++) {
		name = name_at(book, stack->addresses[frame], error);
		if (!name || name->is_runtime ||
		    (name->is_idle && event->kind == EVENT_BLOCKED_STACK))
			return name ? 0 : -1;
	}
	if (find_host(book, event, &span, path, error) ||
	    (stack->is_cut && (descend(accumulator, path, CUT_NAME, error) ||
			       accumulator_lose(accumulator, LOSS_DEEP_STACKS, 1, error))))
		return -1;
	for (size_t frame = stack->count; frame-- > 0;) {
		name = name_at(book, stack->addresses[frame], error);
		/*
		 * The outermost frame is the function that holds the span, and often shares its
		 * name.
		 */
		if (frame + 1 == stack->count && span &&
		    strcmp(name->text, accumulator_window(accumulator)->paths[span].name) == 0)
			continue;
		if (descend(accumulator, path, name->text, error))
			return -1;
	}
	return 0;
}

static void give_blocked_time(struct sample_book *book, uint32_t path, uint64_t from, uint64_t to)
{
	if (path && to > from)
		accumulator_frame_time(book->accumulator, path)->blocked_nanos +=
			(double)(to - from);
}

static bool is_spin_loop(const struct sample_book *book, struct frame_name *name, uint64_t address)
{
	uint8_t code[2 * SPIN_LOOP_REACH];
	ssize_t length = name->was_decoded
				 ? 0
				 : process_read(tracee_process(book->tracee->spans->tracee),
						address - SPIN_LOOP_REACH, code, sizeof(code));

	if (length > 0) {
		name->was_decoded = true;
		name->is_spin_loop = spin_loop_is_at(code, (size_t)length, SPIN_LOOP_REACH);
	}
	return name->is_spin_loop;
}

static int name_call_sample(struct sample_book *book, const struct stack_event *copy,
			    const struct unwound_stack *stack, struct error *error)
{
	uint32_t path = engine_path_at(book->tracee->spans, copy->event.address);
	const char *span = accumulator_window(book->accumulator)->paths[path].name;
	const char *functions[CALL_SAMPLE_FUNCTIONS_MAX];
	struct frame_name *name = NULL;
	size_t count = 0;

	for (size_t frame = stack->count; path && frame-- > 0;) {
		name = name_at(book, stack->addresses[frame], error);
		if (!name || name->is_runtime)
			return name ? 0 : -1;
		/* A name is not repeated, whether by recursion or because the span has it. */
		if (count < CALL_SAMPLE_FUNCTIONS_MAX &&
		    strcmp(name->text, count ? functions[count - 1] : span) != 0)
			functions[count++] = name->text;
	}
	if (!name)
		return 0;
	return call_samples_name(book->tracee->call_samples, &copy->event,
				 copy->in_kernel ? copy->in_kernel == SYS_sched_yield + 1
						 : is_spin_loop(book, name, stack->addresses[0]),
				 functions, count, error);
}

static int take_sample(void *context, const struct stack_event *copy,
		       const struct unwound_stack *stack, struct error *error)
{
	struct sample_book *book = context;
	const struct event *event = &copy->event;
	uint64_t period = book->period_nanos;
	uint32_t path;

	if (event->kind == EVENT_SAMPLE && book->tracee->context->options->why &&
	    name_call_sample(book, copy, stack, error))
		return -1;
	if (!book->adds_frames)
		return 0;
	if (find_path(book, event, stack, &path, error))
		return -1;
	if (event->kind == EVENT_BLOCKED_STACK) {
		/* BPF sends only a share of the short waits, and each stands for a whole period. */
		give_blocked_time(book, path,
				  event->end - event->start < period ? event->end - period
								     : event->start,
				  event->end);
	} else if (path) {
		accumulator_frame_time(book->accumulator, path)->running_nanos += (double)period;
		(*path_column(&accumulator_window(book->accumulator)->paths[path],
			      METRIC_SAMPLES))++;
	}
	return 0;
}

static int unwind_queue(struct sample_book *book, stack_visitor *visit, struct error *error)
{
	uint64_t version = book->modules->last_serial + book->modules->removals;

	if (book->names_version != version)
		forget_names(book);
	book->names_version = version;
	return unwinder_run(book->unwinder, visit, book, error);
}

int samples_flush(struct sample_book *book, struct error *error)
{
	return unwind_queue(book, take_sample, error);
}

static int queue_copy(void *context, const struct stack_event *copy, struct error *error)
{
	struct sample_book *book = context;

	if (unwinder_queue(book->unwinder, copy, error))
		return -1;
	return unwinder_is_full(book->unwinder) ? samples_flush(book, error) : 0;
}

int samples_list_call(struct sample_book *book, struct stretch call, struct blame_list *list,
		      struct error *error)
{
	struct call_samples *samples = book->tracee->call_samples;

	if (call_samples_take_copies(samples, call, queue_copy, book, error) ||
	    samples_flush(book, error))
		return -1;
	return call_samples_list(samples, book->accumulator, call, list, error);
}

static struct long_wait *find_wait(const struct sample_book *book, uint32_t tid, uint64_t since)
{
	uint32_t number = key_table_find(&book->waits.by_key, tid);

	return number && book->waits.items[number - 1].since == since
		       ? &book->waits.items[number - 1]
		       : NULL;
}

int samples_add(struct sample_book *book, const struct stack_event *copy, struct error *error)
{
	const struct event *event = &copy->event;
	const struct long_wait *wait = event->kind == EVENT_BLOCKED_STACK
					       ? find_wait(book, event->tid, event->start)
					       : NULL;
	uint32_t path = event->kind == EVENT_SAMPLE && book->tracee->context->options->why
				? engine_path_at(book->tracee->spans, event->address)
				: 0;
	int is_due = book->adds_frames;

	if (event->end < book->tracee->baseline_nanos)
		return 0;
	if (wait) {
		give_blocked_time(book, wait->path, wait->given_until, event->end);
		return 0;
	}
	if (path)
		is_due = call_samples_add(book->tracee->call_samples, copy, path, book->adds_frames,
					  error);
	return is_due > 0 ? queue_copy(book, copy, error) : is_due;
}

static void extend_wait(struct sample_book *book, struct long_wait *wait)
{
	give_blocked_time(book, wait->path, wait->given_until, book->tracee->captured_nanos);
	wait->given_until = book->tracee->captured_nanos;
}

static int take_new_wait(void *context, const struct stack_event *copy,
			 const struct unwound_stack *stack, struct error *error)
{
	struct sample_book *book = context;
	const struct event *event = &copy->event;
	struct long_wait *wait = keyed_array_at(&book->waits, event->tid, error);
	uint64_t baseline = book->tracee->baseline_nanos;

	if (!wait)
		return -1;
	*wait = (struct long_wait){ event->start, event->start > baseline ? event->start : baseline,
				    0 };
	if (find_path(book, event, stack, &wait->path, error))
		return -1;
	extend_wait(book, wait);
	return 0;
}

static int add_waiting(struct sample_book *book, uint32_t tid, uint64_t since, struct error *error)
{
	const struct watcher *watcher = book->tracee->context->watcher;
	struct long_wait *wait = find_wait(book, tid, since);
	struct stack_event copy;

	if (wait) {
		extend_wait(book, wait);
		return 0;
	}
	if (!watcher->type->find_blocked_stack ||
	    !watcher->type->find_blocked_stack(watcher, tid, &copy) || copy.event.start != since)
		return 0;
	if (unwinder_queue(book->unwinder, &copy, error))
		return -1;
	return unwinder_is_full(book->unwinder) ? unwind_queue(book, take_new_wait, error) : 0;
}

int samples_add_waiting(struct sample_book *book, const struct watcher_reading *reading,
			struct error *error)
{
	if (!book->adds_frames)
		return 0;
	for (size_t index = 0; index < reading->thread_count; index++) {
		const struct watched_thread *thread = &reading->threads[index];

		if (thread->key.pid == (uint32_t)book->tracee->pid && thread->absent_since &&
		    thread->blocked && !thread->woken_at &&
		    thread->absent_since + book->period_nanos < book->tracee->captured_nanos &&
		    add_waiting(book, reading->tids[index], thread->absent_since, error))
			return -1;
	}
	return unwind_queue(book, take_new_wait, error);
}
