/* SPDX-License-Identifier: MIT */
/* Opens and closes every span that the fast path cannot. The runtime must have started. */
#ifndef SPANBPF_RUNTIME_SPANS_SLOW_PATH_H
#define SPANBPF_RUNTIME_SPANS_SLOW_PATH_H

#include "runtime/memory/stack.h"
#include "runtime/state/thread.h"

/* `site` is NULL for a dynamic span or a label. */
void spanbpf_enter_slowly(struct spanbpf_site *site, uintptr_t mark, struct dynamic_name name,
			  uintptr_t stack_pointer);
/* `function` is 0 for a marked span. */
void spanbpf_leave_slowly(uintptr_t mark, uintptr_t function);
void spanbpf_enter_function_slowly(struct spanbpf_site *site, uintptr_t stack_pointer);
void spanbpf_leave_function_slowly(uintptr_t function, uintptr_t stack_pointer);
void spanbpf_record_slowly(struct spanbpf_site *site, uint64_t start);
/* Counts the loss of a patched function's call that gets no span. */
void spanbpf_count_missed_call(bool is_from_generated_code);
/* Returns 0 while spans are off. */
uint64_t spanbpf_read_clock(void);
/* Gives the innermost open span an id. */
void spanbpf_set_id(uint64_t id);

/* The two steps of an enter, for a caller that has called begin_work. */

/* Returns the new frame, which has no node yet; or NULL, with the loss counted. */
struct spanbpf_frame *spanbpf_push_frame(struct thread *thread, struct spanbpf_site *site,
					 uintptr_t mark, struct dynamic_name name, uint64_t since);
/* Gives the top frame an open node, or pops it. */
void spanbpf_open_frame(struct thread *thread, struct spanbpf_frame *frame, uint64_t since,
			bool may_go_untimed);

#endif
