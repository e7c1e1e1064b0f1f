/* SPDX-License-Identifier: MIT */
/* A thread's stack of open spans: its size, its dynamic names, and the frames that longjmp left. */
#ifndef SPANBPF_RUNTIME_MEMORY_STACK_H
#define SPANBPF_RUNTIME_MEMORY_STACK_H

#include "runtime/state/thread.h"

/* Points each frame at the gate that suits the state of the thread. */
void spanbpf_set_gates(struct thread *thread);

/* Call this after frames have been popped, and before any is pushed. */
ALWAYS_INLINE void forget_popped_inheritance(struct thread *thread)
{
	if (unlikely(thread_top <= &thread->frames[thread->identity.inherited_depth])) {
		thread->identity.inherited_depth = (uint32_t)(thread_top - thread->frames) - 1;
		spanbpf_set_gates(thread);
	}
}

void spanbpf_stack_grow(struct thread *thread);
bool spanbpf_stack_make_room(struct thread *thread);
struct spanbpf_frame *spanbpf_stack_first_dead(struct thread *thread,
					       const struct spanbpf_site *site, uintptr_t mark,
					       uintptr_t stack_pointer);
/* The innermost frame of that function or, if it is 0, with that mark. */
struct spanbpf_frame *spanbpf_stack_find(struct thread *thread, uintptr_t mark, uintptr_t function);
void spanbpf_stack_compact(struct thread *thread);
/* A dynamic span's name, or with a key a label's value. */
struct dynamic_name {
	const char *key, *text;
};
struct spanbpf_site *spanbpf_stack_copy_name(struct thread *thread, struct dynamic_name name);

/* The sites of dynamic spans and labels lie one after another, each followed by its text. */
ALWAYS_INLINE char *first_free_text(struct thread *thread, struct spanbpf_frame *free_frame)
{
	for (struct spanbpf_frame *frame = free_frame - 1; frame > thread->frames; frame--)
		if (thread_owns(thread, frame->site))
			return (char *)frame->site + frame->site->line;
	return thread->text;
}

#endif
