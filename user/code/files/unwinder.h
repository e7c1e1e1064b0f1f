/* SPDX-License-Identifier: MIT */
/*
 * Has a helper unwind the sampled stacks of one program. The stacks are queued and sent together,
 * because a round trip to the helper costs more than unwinding one stack.
 */
#ifndef SPANBPF_CODE_FILES_UNWINDER_H
#define SPANBPF_CODE_FILES_UNWINDER_H

#include "code/files/modules.h"

struct unwinder;

typedef int stack_visitor(void *context, const struct stack_event *copy,
			  const struct unwound_stack *stack, struct error *error);

/* The modules must outlive the unwinder. */
struct unwinder *unwinder_new(struct modules *modules, struct error *error);
void unwinder_free(struct unwinder *unwinder);

int unwinder_queue(struct unwinder *unwinder, const struct stack_event *copy, struct error *error);
bool unwinder_is_full(const struct unwinder *unwinder);
/*
 * Unwinds and visits the queued stacks in order, and empties the queue. If the helper fails, there
 * is a warning, and each stack is cut to its innermost function.
 */
int unwinder_run(struct unwinder *unwinder, stack_visitor *visit, void *context,
		 struct error *error);

/* Whether an answer to REQUEST_UNWIND holds exactly `count` well-formed stacks. */
bool unwinder_check_table(const void *table, size_t bytes, size_t count);

#endif
