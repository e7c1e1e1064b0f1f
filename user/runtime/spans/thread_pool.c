/* SPDX-License-Identifier: MIT */
/* The stacks are in private memory, so the header's inline code is safe in any child of a fork. */
#include "runtime/spans/thread_pool.h"

#include "runtime/calls/activation.h"
#include "runtime/calls/ending.h"
#include "runtime/calls/identity.h"
#include "runtime/calls/ledger.h"
#include "runtime/memory/reserved.h"
#include "runtime/memory/stack.h"
#include "runtime/state/compiler.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <errno.h>

/* Release: a thread that sees the count finds that many stacks accessible. */
static void raise_to(uint32_t *count, uint32_t least)
{
	uint32_t seen = LOAD(*count);

	while (seen < least && !__atomic_compare_exchange_n(count, &seen, least, true,
							    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
}

static struct thread *claim(void)
{
	struct runtime *runtime = &spanbpf_runtime;

	for (uint32_t word = 0; word < (ARENA_SHARDS >> runtime->shrink) / 64;) {
		uint64_t *taken = &spanbpf_process.stacks_taken[word];
		uint64_t vacant = ~LOAD(*taken), bit = vacant & -vacant;
		uint32_t index;

		if (!vacant) {
			word++;
			continue;
		}
		index = 64 * word + (uint32_t)__builtin_ctzll(bit);
		if (!spanbpf_commit(runtime->threads, &runtime->thread_bytes,
				    (index + 1) * THREAD_BYTES))
			return NULL;
		/* Acquire: pairs with the release by which the last owner gave it up. */
		if (__atomic_fetch_or(taken, bit, __ATOMIC_ACQUIRE) & bit)
			continue;
		raise_to(&spanbpf_process.identity.stacks_used, index + 1);
		raise_to(&runtime->stacks_used, index + 1);
		return spanbpf_stack_at(index);
	}
	return NULL;
}

struct thread *spanbpf_thread_acquire(void)
{
	struct thread *thread = notice_fork() ? claim() : NULL;
	int saved_errno = errno;

	if (!thread)
		return NULL;
	thread->identity.inherited_depth = thread->identity.mixes_fibers = 0;
	thread->fiber_depth = thread->unpushed = 0;
	thread->idle_since_cycles = 0;
	if (!thread->ready_frames)
		spanbpf_stack_grow(thread);
	thread->frames[0].mark = UINTPTR_MAX; /* the root is never dead */
	spanbpf_identify_thread(thread);
	*spanbpf_locate_long_calls() = &thread->long_calls;
	/* This comes first, because pthread_setspecific may call a malloc that has spans. */
	thread_top = &thread->frames[1];
	pthread_setspecific(spanbpf_runtime.exit_key, thread);
	errno = saved_errno;
	return thread;
}

static void end_all(struct thread *thread)
{
	uint64_t now = 0;

	thread->busy_mark = 0;
	if (!begin_work(thread, (uintptr_t)&now))
		return;
	if (thread->active || thread_top > &thread->frames[1])
		now = spanbpf_follow_switch(thread);
	spanbpf_pop_through(thread, &thread->frames[1], now);
	if (thread->active) {
		stop_fast_path(thread);
		spanbpf_report_all(thread);
		spanbpf_park(thread);
	}
}

/*
 * The destructor of exit_key. A span in a later destructor takes a stack again, and so makes this
 * function run again.
 */
void spanbpf_thread_release(void *value)
{
	struct thread *thread = value;
	uint32_t index = (uint32_t)(((char *)thread - spanbpf_runtime.threads) / THREAD_BYTES);

	end_all(thread);
	thread_top = &spanbpf_no_frames[1];
	SIGNAL_FENCE();
	if (thread->unreported_interrupts)
		spanbpf_report_interrupts(thread);
	STORE(thread->identity.process_id, 0);
	/* Release: pairs with the acquire by which the next owner claims it. */
	__atomic_fetch_and(&spanbpf_process.stacks_taken[index / 64], ~(1ULL << index % 64),
			   __ATOMIC_RELEASE);
}
