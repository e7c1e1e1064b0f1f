/* SPDX-License-Identifier: MIT */
#include "code/files/unwinder.h"

#include "base/array.h"
#include "code/files/module_tables.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define QUEUE_BYTES_FULL (128 << 10)
/* A program whose tables kill every helper gets no more of them after this many. */
#define FAILURES_MAX 3

struct unwinder {
	struct modules *modules;
	struct helper helper;
	int failures;
	/* The helper has the modules up to this serial, as they were at this count of removals. */
	uint64_t sent_serial, sent_removals;
	char *queue;
	size_t queue_bytes, queue_capacity, stack_count;
};

struct unwinder *unwinder_new(struct modules *modules, struct error *error)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder) {
		(void)error_no_memory(error);
		return NULL;
	}
	unwinder->modules = modules;
	unwinder->helper = helper_for_unwinding(modules->warnings);
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	helper_stop(&unwinder->helper);
	free(unwinder->queue);
	free(unwinder);
}

int unwinder_queue(struct unwinder *unwinder, const struct stack_event *copy, struct error *error)
{
	size_t bytes = stack_copy_bytes(copy);

	/* The slack lets the last copy be read as a whole struct. */
	if (array_reserve(unwinder->queue, unwinder->queue_capacity,
			  unwinder->queue_bytes + sizeof(*copy), error))
		return -1;
	memcpy(unwinder->queue + unwinder->queue_bytes, copy, bytes);
	unwinder->queue_bytes += bytes;
	unwinder->stack_count++;
	return 0;
}

bool unwinder_is_full(const struct unwinder *unwinder)
{
	return unwinder->queue_bytes >= QUEUE_BYTES_FULL;
}

static size_t stack_bytes(const struct unwound_stack *stack)
{
	return sizeof(*stack) + stack->count * sizeof(stack->addresses[0]);
}

bool unwinder_check_table(const void *table, size_t bytes, size_t count)
{
	size_t done = 0;

	for (; count; count--) {
		const struct unwound_stack *stack = (const void *)((const char *)table + done);

		if (bytes - done < sizeof(*stack) || !stack->count ||
		    stack->count > UNWIND_FRAMES_MAX || bytes - done < stack_bytes(stack))
			return false;
		done += stack_bytes(stack);
	}
	return done == bytes;
}

/* Sends a request whose answer is empty. */
static int tell(struct unwinder *unwinder, struct helper_request request, struct error *error)
{
	struct helper_answer answer;
	int result = helper_ask(&unwinder->helper, &request, &answer, error);

	free(answer.bytes);
	return result;
}

/* Code with no .eh_frame may have a .debug_frame in its debug file. */
static int send_module(struct unwinder *unwinder, const struct module *module, struct error *error)
{
	int debug_file, result;

	if (tell(unwinder,
		 (struct helper_request){ REQUEST_ADD_MODULE, module->file.descriptor,
					  &module->bias, sizeof(module->bias), 0 },
		 error))
		return -1;
	debug_file = module_open_debug_file(unwinder->modules, module, FILE_HAS_SYMBOL_TABLE);
	if (debug_file < 0)
		return 0;
	result = tell(unwinder,
		      (struct helper_request){ .kind = REQUEST_ADD_DEBUG_FILE, .file = debug_file },
		      error);
	close(debug_file);
	return result;
}

static int send_modules(struct unwinder *unwinder, struct error *error)
{
	struct modules *modules = unwinder->modules;

	/* libdw cannot drop one module, so the helper starts again from none. */
	if (!helper_is_alive(&unwinder->helper) || unwinder->sent_removals != modules->removals) {
		unwinder->sent_serial = 0;
		unwinder->sent_removals = modules->removals;
		if (tell(unwinder,
			 (struct helper_request){ .kind = REQUEST_FORGET_MODULES, .file = -1 },
			 error))
			return -1;
	}
	for (struct module *module = modules->first;
	     module && unwinder->sent_serial != modules->last_serial; module = module->next)
		if (module->serial > unwinder->sent_serial && !module->is_replaced &&
		    module_has_headers(modules, module) && send_module(unwinder, module, error))
			return -1;
	unwinder->sent_serial = modules->last_serial;
	return 0;
}

static int ask_for_stacks(struct unwinder *unwinder, struct helper_answer *answer,
			  struct error *error)
{
	struct helper_request request = {
		REQUEST_UNWIND, -1, unwinder->queue, unwinder->queue_bytes,
		unwinder->stack_count *
			(sizeof(struct unwound_stack) + UNWIND_FRAMES_MAX * sizeof(uint64_t))
	};

	if (send_modules(unwinder, error) || helper_ask(&unwinder->helper, &request, answer, error))
		return -1;
	if (unwinder_check_table(answer->bytes, answer->size, unwinder->stack_count))
		return 0;
	free(answer->bytes);
	helper_reject(&unwinder->helper, error);
	return -1;
}

/* Returns the checked table, or NULL. */
static void *unwind_queue(struct unwinder *unwinder)
{
	struct helper_answer answer;
	struct error warning;

	if (unwinder->failures == FAILURES_MAX)
		return NULL;
	if (ask_for_stacks(unwinder, &answer, &warning) == 0)
		return answer.bytes;
	unwinder->failures++;
	helper_stop(&unwinder->helper);
	error_format_prefix(&warning, "some stacks show only their innermost function");
	warnings_add(unwinder->modules->warnings, &warning);
	return NULL;
}

int unwinder_run(struct unwinder *unwinder, stack_visitor *visit, void *context,
		 struct error *error)
{
	char *table = unwinder->stack_count ? unwind_queue(unwinder) : NULL;
	union {
		struct unwound_stack stack;
		uint64_t space[2];
	} innermost = { .stack = { .count = 1, .is_cut = true } };
	int result = 0;

	for (size_t sent = 0, received = 0; result == 0 && sent < unwinder->queue_bytes;) {
		const struct stack_event *copy = (const void *)(unwinder->queue + sent);
		const struct unwound_stack *stack =
			table ? (const void *)(table + received) : &innermost.stack;

		innermost.space[1] = copy->registers[REGISTER_PROGRAM_COUNTER];
		result = visit(context, copy, stack, error);
		sent += stack_copy_bytes(copy);
		received += stack_bytes(stack);
	}
	free(table);
	unwinder->queue_bytes = unwinder->stack_count = 0;
	return result;
}
