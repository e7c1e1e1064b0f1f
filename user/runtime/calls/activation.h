/* SPDX-License-Identifier: MIT */
/* Makes a thread active when spans are turned on, moves it between arenas, and makes it idle. */
#ifndef SPANBPF_RUNTIME_CALLS_ACTIVATION_H
#define SPANBPF_RUNTIME_CALLS_ACTIVATION_H

#include "runtime/calls/identity.h"
#include "runtime/calls/terms.h"
#include "runtime/memory/stack.h"
#include "runtime/state/compiler.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <spanbpf/alloc_link.h>

/*
 * Returns a reading of the stopwatch if spans are on, and otherwise 0. While they are on, a thread
 * stays idle only if it can get no arena.
 */
uint64_t spanbpf_follow_switch(struct thread *thread);
/* Makes the calling thread active if it should be. Returns NULL unless it is active. */
struct thread *spanbpf_catch_up(void);
/* Stops the clocks of the open spans without counting them, and leaves the arena. */
void spanbpf_fall_idle(struct thread *thread);
/* The same for an active thread that is exiting. A later thread may go on in its arena. */
void spanbpf_park(struct thread *thread);
/* Reports the calls of signal handlers that came while the thread was busy and had no arena. */
void spanbpf_report_interrupts(struct thread *thread);
/* Returns the earliest start that a call can be given. */
uint64_t spanbpf_attach_moment(const struct thread *thread, uint64_t now);

/* The thread must be active. */
ALWAYS_INLINE void note_hidden_libraries(struct thread *thread)
{
	const struct alloc_services *services = spanbpf_runtime.alloc_services;

	if (services && unlikely(LOAD(services->hidden_libraries)))
		STORE(thread->shard->hidden_libraries, LOAD(services->hidden_libraries));
}

/* Call this before using any thread's arena. Returns false while another thread is noticing. */
ALWAYS_INLINE bool notice_fork(void)
{
	/* Acquire: pairs with the release in spanbpf_begin_child. */
	if (likely(__atomic_load_n(&spanbpf_process.is_ready, __ATOMIC_ACQUIRE)))
		return true;
	if (spanbpf_runtime.stage == STAGE_READY && !spanbpf_runtime.elected)
		spanbpf_begin_child(false);
	return __atomic_load_n(&spanbpf_process.is_ready, __ATOMIC_ACQUIRE);
}

/* Returns true in the child of a fork, while the thread still has its parent's arena. */
ALWAYS_INLINE bool is_parents(const struct thread *thread)
{
	return thread->arena_process_id != spanbpf_process.identity.id;
}

/* Returns the switch word, once the process has answered the bell. It is 0 while spans are off. */
ALWAYS_INLINE uint64_t switch_word(void)
{
	if (unlikely(LOAD(spanbpf_bell_page.bell)) && notice_fork())
		spanbpf_answer_bell();
	return spanbpf_semaphores;
}

/*
 * From here until end_work, the thread's signal handlers leave its stack and its tree alone.
 * Returns false in a signal handler that has interrupted such work.
 */
ALWAYS_INLINE bool begin_work(struct thread *thread, uintptr_t mark)
{
	if (!notice_fork())
		return false;
	if (unlikely(is_parents(thread)) && !spanbpf_adopt_thread(thread, mark))
		return false;
	if (has_interrupted(mark, thread->busy_mark))
		return false;
	if (thread->busy_mark)
		spanbpf_fall_idle(thread);
	thread->busy_mark = mark;
	SIGNAL_FENCE();
	return true;
}

ALWAYS_INLINE void end_work(struct thread *thread)
{
	forget_popped_inheritance(thread);
	if (unlikely(LOAD(thread->unreported_interrupts)))
		spanbpf_report_interrupts(thread);
	SIGNAL_FENCE();
	thread->busy_mark = 0;
}

#endif
