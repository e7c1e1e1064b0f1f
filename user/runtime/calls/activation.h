/* SPDX-License-Identifier: MIT */
/* Makes a thread active when the semaphores rise, and idle when they fall. */
#ifndef SPANBPF_RUNTIME_CALLS_ACTIVATION_H
#define SPANBPF_RUNTIME_CALLS_ACTIVATION_H

#include "runtime/state/compiler.h"
#include "runtime/state/thread.h"

/* Returns a reading of the stopwatch if the thread is now active, and otherwise 0. */
uint64_t spanbpf_follow_semaphores(struct thread *thread);
/* Makes the calling thread active if it should be. Returns NULL unless it is active. */
struct thread *spanbpf_catch_up(void);
void spanbpf_fall_idle(struct thread *thread);
/* Makes the thread idle without touching its nodes, which may be in a parent's arena. */
void spanbpf_forget_nodes(struct thread *thread);
/* Returns the earliest start that a call can be given. */
uint64_t spanbpf_attach_moment(uint64_t now);

/*
 * From here until end_work, the thread's signal handlers leave its stack and its tree alone.
 * Returns false in a signal handler that has interrupted such work.
 */
ALWAYS_INLINE bool begin_work(struct thread *thread, uintptr_t mark)
{
	if (thread->busy_mark) {
		/*
		 * A signal handler runs lower on the stack than the work that it interrupted. A
		 * higher mark means that a handler has left that work with longjmp.
		 */
		if (mark - thread->busy_mark >= DEAD_STACK_BYTES)
			return false;
		spanbpf_fall_idle(thread);
	}
	thread->busy_mark = mark;
	SIGNAL_FENCE();
	return true;
}

ALWAYS_INLINE void end_work(struct thread *thread)
{
	SIGNAL_FENCE();
	thread->busy_mark = 0;
}

#endif
