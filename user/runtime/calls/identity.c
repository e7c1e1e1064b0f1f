/* SPDX-License-Identifier: MIT */
#include "runtime/calls/identity.h"

#include "runtime/memory/dummy_arena.h"
#include "runtime/memory/stack.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"

#include <time.h>

/* After this many enters and leaves, a child is taken to stay in the handler that forked it. */
#define STEPS_IN_FORKING_HANDLER 20000

/* A thread's CPU clock is named after its id, which saves a system call that could be filtered. */
uint32_t spanbpf_own_tid(void)
{
	clockid_t clock;

	return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(uint32_t)clock >> 3 : 0;
}

struct thread *spanbpf_stack_at(uint32_t index)
{
	return (struct thread *)(spanbpf_runtime.threads + index * THREAD_BYTES);
}

void spanbpf_forget_nodes(struct thread *thread)
{
	stop_fast_path(thread);
	for (uint32_t depth = thread->ready_frames; depth > 0; depth--)
		thread->frames[depth - 1].node = NULL;
	thread->active = thread->counts = false;
	thread->terms.valid_until = 0;
	thread->identity.audience = 0;
	spanbpf_set_gates(thread);
}

void spanbpf_identify_thread(struct thread *thread)
{
	struct thread_identity *identity = &thread->identity;

	/* A parked arena passes only to a thread of the same process. */
	if (thread->arena_process_id != spanbpf_process.identity.id)
		thread->arena.slot = NULL;
	thread->arena_process_id = spanbpf_process.identity.id;
	thread->busy_mark = 0;
	thread->steps_in_handler_left = thread->unreported_interrupts = 0;
	thread->next_move_cycles = 0;
	identity->frames_address = (uintptr_t)&thread->frames[1];
	identity->top_address = (uintptr_t)&thread_top;
	identity->tid = spanbpf_own_tid();
	spanbpf_forget_nodes(thread);
	/* Release: the loader reads the rest only of a thread that has the process's id. */
	__atomic_store_n(&identity->process_id, spanbpf_process.identity.id, __ATOMIC_RELEASE);
}

bool spanbpf_adopt_thread(struct thread *thread, uintptr_t mark)
{
	if (thread->steps_in_handler_left && has_interrupted(mark, interrupted_mark(thread))) {
		if (!spanbpf_semaphores || --thread->steps_in_handler_left)
			return false;
		while (thread->active && thread_top > &thread->frames[1] &&
		       (!thread_top[-1].node || thread_top[-1].node == &thread->scratch))
			thread_top--;
	}
	spanbpf_identify_thread(thread);
	forget_popped_inheritance(thread);
	return true;
}

/*
 * A PID can come again, and each child in a new PID namespace has the same one. So the id also
 * depends on the parent's id, and on how often the parent had forked.
 */
void spanbpf_begin_process(uint32_t pid)
{
	struct runtime *runtime = &spanbpf_runtime;
	struct process *process = &spanbpf_process;

	runtime->id = path_key(runtime->id + runtime->forks, pid);
	runtime->pid = pid;
	process->identity.id = runtime->id;
	process->identity.pid = pid;
	process->top_bit_flip = top_bit(1, 0);
}

static void keep_stack(uint32_t index)
{
	spanbpf_process.stacks_taken[index / 64] |= 1ULL << index % 64;
	spanbpf_process.identity.stacks_used = index + 1;
}

/* The interrupted work ends as the parent's would, and only then is the thread the child's. */
static void let_work_end(struct thread *thread, uint64_t parent_id)
{
	const struct lease_table *table = spanbpf_runtime.table;

	thread->steps_in_handler_left = STEPS_IN_FORKING_HANDLER;
	thread->counts = false;
	stop_fast_path(thread);
	spanbpf_set_gates(thread);
	if (thread->active || spanbpf_semaphores)
		spanbpf_make_dummy_arena(thread, table && table->header.founder_id == parent_id);
}

void spanbpf_begin_child(bool is_in_handler)
{
	struct runtime *runtime = &spanbpf_runtime;
	struct process *process = &spanbpf_process;
	struct thread *thread = current_thread();
	uint32_t tid = spanbpf_own_tid();
	uint64_t parent_id = runtime->id;

	/* Relaxed: `is_ready` publishes the rest. */
	if (__atomic_exchange_n(&process->is_starting, true, __ATOMIC_RELAXED))
		return;
	/* After a bare clone, libc has the parent's thread id, and the kernel marks no death. */
	process->may_take_slots =
		runtime->pools[POOL_CHILDREN].address &&
		(is_in_handler || tid != (thread ? thread->identity.tid : runtime->pid));
	process->pool = POOL_CHILDREN;
	spanbpf_begin_process(tid);
	for (uint32_t index = 0; index < LEASES; index++)
		if (!runtime->invitations[index].passes_to_children ||
		    !runtime->pools[POOL_CHILDREN].address)
			runtime->invitations[index].serial = 0;
	/* Without the handlers, a new thread may get here before the one that forked. */
	for (uint32_t index = 0; !is_in_handler && !thread && index < runtime->stacks_used; index++)
		keep_stack(index);
	if (thread) {
		keep_stack((uint32_t)(((char *)thread - runtime->threads) / THREAD_BYTES));
		thread->identity.inherited_depth = (uint32_t)(thread_top - thread->frames) - 1;
		if (is_in_handler && interrupted_mark(thread))
			let_work_end(thread, parent_id);
		else
			spanbpf_identify_thread(thread);
	}
	/* Release: pairs with the acquire in notice_fork. */
	__atomic_store_n(&process->is_ready, 1, __ATOMIC_RELEASE);
}
