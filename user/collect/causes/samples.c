/* SPDX-License-Identifier: MIT */
#include "collect/causes/samples.h"

#include "code/files/unwinder.h"
#include "code/probes/spin_loop.h"
#include "collect/causes/sample_traces.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define UNNAMED_WORDS_MAX (1 << 20)

enum spinning {
	SPIN_UNKNOWN,
	SPIN_NO,
	SPIN_YES
};

/* A wait that was given time at a snapshot, before it had ended. */
struct long_wait {
	uint64_t since, given_until;
	struct stack_trace trace;
};

struct sample_book {
	const struct watched_tracee *tracee;
	struct accumulator *accumulator;
	struct modules *modules;
	struct unwinder *unwinder;
	uint64_t period_nanos;
	bool adds_frames;		     /* false if the samples are only for slow calls */
	struct event_queue unnamed;	     /* of struct located_stack */
	struct stack_trace trace;	     /* of the sample in hand */
	KEYED_ARRAY(enum spinning) loops;    /* by address */
	uint64_t loops_version;		     /* of the modules, when the code was decoded */
	KEYED_ARRAY(struct long_wait) waits; /* by thread */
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

void samples_free(struct sample_book *book)
{
	if (!book)
		return;
	unwinder_free(book->unwinder);
	free(book->unnamed.words);
	stack_trace_release(&book->trace);
	for (size_t index = 0; index < book->waits.count; index++)
		stack_trace_release(&book->waits.items[index].trace);
	keyed_array_release(&book->loops);
	keyed_array_release(&book->waits);
	free(book);
}

static int give_blocked_time(struct sample_book *book, const struct stack_trace *trace,
			     uint64_t from, uint64_t to, struct error *error)
{
	struct amounts time = { .of[AMOUNT_BLOCKED] = (double)(to - from) };

	return to > from ? stack_trace_charge(trace, book->accumulator, &time, false, error) : 0;
}

/* Returns 1 if the address is in a loop that spins, 0 if it is not, or -1. */
static int is_spin_loop(struct sample_book *book, uint64_t address, struct error *error)
{
	enum spinning *known = keyed_array_at(&book->loops, address, error);
	uint8_t code[2 * SPIN_LOOP_REACH];
	ssize_t length = !known || *known != SPIN_UNKNOWN
				 ? 0
				 : process_read(tracee_process(book->tracee->spans->tracee),
						address - SPIN_LOOP_REACH, code, sizeof(code));

	if (length > 0)
		*known =
			spin_loop_is_at(code, (size_t)length, SPIN_LOOP_REACH) ? SPIN_YES : SPIN_NO;
	return known ? *known == SPIN_YES : -1;
}

static int name_call_sample(struct sample_book *book, const struct stack_event *copy,
			    const struct unwound_stack *stack, struct error *error)
{
	uint32_t path = engine_path_at(book->tracee->spans, copy->event.address);
	const char *span = accumulator_window(book->accumulator)->paths[path].name;
	struct tracee *tracee = book->tracee->spans->tracee;
	const char *functions[CALL_SAMPLE_FUNCTIONS_MAX];
	size_t count = 0;
	int spins;

	if (!path)
		return 0;
	for (size_t frame = stack->count; frame-- > 0;) {
		const struct place *place =
			tracee_place(tracee, tracee_locate(tracee, stack->addresses[frame]), error);

		if (!place || place->is_runtime)
			return place ? 0 : -1;
		/* A name is not repeated, whether by recursion or because the span has it. */
		if (count < CALL_SAMPLE_FUNCTIONS_MAX &&
		    strcmp(place->levels[0].name, count ? functions[count - 1] : span) != 0)
			functions[count++] = place->levels[0].name;
	}
	spins = copy->in_kernel ? copy->in_kernel == SYS_sched_yield + 1
				: is_spin_loop(book, stack->addresses[0], error);
	return spins < 0 ? -1
			 : call_samples_name(book->tracee->call_samples, &copy->event, spins,
					     functions, count, error);
}

static int add_sample(struct sample_book *book, const struct located_stack *located,
		      struct error *error)
{
	const struct event *event = &located->event;
	uint64_t period = book->period_nanos;
	struct amounts time = { .of[AMOUNT_RUNNING] = (double)period };
	uint32_t path;

	if (sample_trace_make(&book->trace, book->tracee, located, error))
		return -1;
	/* BPF sends only a share of the short waits, and each stands for a whole period. */
	if (event->kind == EVENT_BLOCKED_STACK)
		return give_blocked_time(book, &book->trace,
					 event->end - event->start < period ? event->end - period
									    : event->start,
					 event->end, error);
	path = stack_trace_path(&book->trace);
	if (path)
		(*path_column(&accumulator_window(book->accumulator)->paths[path],
			      METRIC_SAMPLES))++;
	return stack_trace_charge(&book->trace, book->accumulator, &time, false, error);
}

static int take_sample(void *context, const struct stack_event *copy,
		       const struct unwound_stack *stack, struct error *error)
{
	struct sample_book *book = context;
	struct located_stack located;
	void *room;

	if (copy->event.kind == EVENT_SAMPLE && book->tracee->context->options->why &&
	    name_call_sample(book, copy, stack, error))
		return -1;
	if (!book->adds_frames)
		return 0;
	if (located_stack_fill(&located, book->tracee, copy, stack, error))
		return -1;
	room = event_queue_add(&book->unnamed, located_stack_bytes(&located), error);
	if (room)
		memcpy(room, &located, located_stack_bytes(&located));
	return room ? 0 : -1;
}

/* A stack cannot wait beyond the life of its modules. */
static int name_samples(struct sample_book *book, struct error *error)
{
	bool may_wait = !tracee_has_ended(book->tracee->spans->tracee) &&
			!book->modules->unloaded_count && book->unnamed.count < UNNAMED_WORDS_MAX;
	const struct event *next;

	while (!(may_wait && context_is_hurried(book->tracee->context)) &&
	       (next = event_queue_next(&book->unnamed, NULL)))
		if (add_sample(book, (const void *)next, error))
			return -1;
	return 0;
}

static int unwind_queue(struct sample_book *book, stack_visitor *visit, struct error *error)
{
	uint64_t version = book->modules->last_serial + book->modules->removals;

	if (book->loops_version != version)
		keyed_array_release(&book->loops);
	book->loops_version = version;
	tracee_expire_places(book->tracee->spans->tracee);
	return unwinder_run(book->unwinder, visit, book, error);
}

int samples_flush(struct sample_book *book, struct error *error)
{
	return unwind_queue(book, take_sample, error) ? -1 : name_samples(book, error);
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
	if (wait)
		return give_blocked_time(book, &wait->trace, wait->given_until, event->end, error);
	if (path)
		is_due = call_samples_add(book->tracee->call_samples, copy, path, book->adds_frames,
					  error);
	return is_due > 0 ? queue_copy(book, copy, error) : is_due;
}

static int extend_wait(struct sample_book *book, struct long_wait *wait, struct error *error)
{
	uint64_t from = wait->given_until;

	wait->given_until = book->tracee->captured_nanos;
	return give_blocked_time(book, &wait->trace, from, wait->given_until, error);
}

static int take_new_wait(void *context, const struct stack_event *copy,
			 const struct unwound_stack *stack, struct error *error)
{
	struct sample_book *book = context;
	const struct event *event = &copy->event;
	struct long_wait *wait = keyed_array_at(&book->waits, event->tid, error);
	uint64_t baseline = book->tracee->baseline_nanos;
	struct located_stack located;

	if (!wait || located_stack_fill(&located, book->tracee, copy, stack, error))
		return -1;
	wait->since = event->start;
	wait->given_until = event->start > baseline ? event->start : baseline;
	return sample_trace_make(&wait->trace, book->tracee, &located, error)
		       ? -1
		       : extend_wait(book, wait, error);
}

static int add_waiting(struct sample_book *book, uint32_t tid, uint64_t since, struct error *error)
{
	const struct watcher *watcher = book->tracee->context->watcher;
	struct long_wait *wait = find_wait(book, tid, since);
	struct stack_event copy;

	if (wait)
		return extend_wait(book, wait, error);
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
	if (!book->adds_frames || (context_is_hurried(book->tracee->context) &&
				   !tracee_has_ended(book->tracee->spans->tracee)))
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
