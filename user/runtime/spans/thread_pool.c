/* SPDX-License-Identifier: MIT */
/*
 * Stack N goes with shard N. The stacks are in private memory, not in the arena, so the header's
 * inline code is safe in any child of a fork.
 */
#include "runtime/spans/thread_pool.h"

#include "runtime/calls/activation.h"
#include "runtime/calls/ending.h"
#include "runtime/calls/ledger.h"
#include "runtime/memory/arena.h"
#include "runtime/memory/pools.h"
#include "runtime/memory/reserved.h"
#include "runtime/memory/stack.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <errno.h>

static struct thread *thread_at(uint32_t index)
{
	return (struct thread *)(spanbpf_runtime.threads + index * THREAD_BYTES);
}

/* A thread's CPU clock is named after its id, which saves a system call that could be filtered. */
static uint32_t own_tid(void)
{
	clockid_t clock;

	return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(uint32_t)clock >> 3 : 0;
}

static void bind(struct thread *thread, struct arena_shard *shard)
{
	/* If no thread has had this shard, any nodes in `thread` are in a parent's arena. */
	if (!shard->frames_address) {
		thread->root = NULL;
		thread->newest_node = 0;
		thread->node_count = 0;
		thread->flush_cursor = 0;
		thread->nodes_with_threshold = LIST_END;
		thread->sampler = (struct sampler){ 0 };
	}
	thread->shard = shard;
	thread->busy_mark = 0;
	thread->trail_count = 0;
	thread->unpushed = 0;
	/* The test keeps a thread that was never profiled from touching that page. */
	if (thread->window_cycles)
		thread->long_calls.count = 0;
	spanbpf_long_calls = &thread->long_calls;
	thread->frames[0].mark = UINTPTR_MAX; /* the root is never dead */
	spanbpf_forget_nodes(thread);
	STORE(shard->frames_address, (uintptr_t)&thread->frames[1]);
	STORE(shard->top_address, (uintptr_t)&spanbpf_top);
	STORE(shard->mixes_fibers, 0);
	STORE(shard->tid, own_tid());
	ADD(shard->owners, 1);
}

/* With --threads, the loader has yet to read the shards that were freed after this time. */
static uint64_t unread_since(void)
{
	const struct arena_control *control = spanbpf_process.control;

	if (spanbpf_semaphores &&
	    arena_before_deadline(stopwatch(), LOAD(control->keep_apart_until)))
		return LOAD(control->read_cycles);
	return UINT64_MAX;
}

static struct thread *claim(uint64_t freed_by)
{
	uint32_t capacity = spanbpf_runtime.layout.shard_capacity;

	/* Relaxed: only spares the search; a thread that misses a free shard tries again. */
	if (LOAD(spanbpf_process.live_threads) >= capacity)
		return NULL;
	for (uint32_t index = 0; index < capacity; index++) {
		struct arena_shard *shard;

		if (!spanbpf_commit(spanbpf_runtime.threads, &spanbpf_runtime.thread_bytes,
				    (index + 1) * THREAD_BYTES))
			return NULL;
		shard = spanbpf_claim_shard(index, freed_by);
		if (shard) {
			struct thread *thread = thread_at(index);

			__atomic_fetch_add(&spanbpf_process.live_threads, 1, __ATOMIC_RELAXED);
			if (!thread->ready_frames)
				spanbpf_stack_grow(thread);
			bind(thread, shard);
			return thread;
		}
	}
	return NULL;
}

struct thread *spanbpf_thread_acquire(void)
{
	struct thread *thread = spanbpf_process.header ? claim(unread_since()) : NULL;
	int saved_errno = errno;

	if (!thread && spanbpf_process.header)
		thread = claim(UINT64_MAX);

	if (!thread)
		return NULL;
	thread->fiber_depth = 0;
	/* This comes first, because pthread_setspecific may call a malloc that has spans. */
	spanbpf_top = &thread->frames[1];
	pthread_setspecific(spanbpf_runtime.exit_key, thread);
	errno = saved_errno;
	return thread;
}

static void end_all(struct thread *thread)
{
	uint64_t now;

	thread->busy_mark = (uintptr_t)&now;
	SIGNAL_FENCE();
	now = spanbpf_follow_semaphores(thread);
	spanbpf_pop_through(thread, &thread->frames[1], now);
	thread->frames[0].node = NULL;
	SIGNAL_FENCE();
	if (thread->active) {
		spanbpf_report_all(thread);
		spanbpf_fall_idle(thread);
	}
}

/*
 * The destructor of exit_key. A span in a later destructor takes a shard again, and so makes this
 * function run again.
 */
void spanbpf_thread_release(void *value)
{
	struct thread *thread = value;

	end_all(thread);
	spanbpf_top = &spanbpf_no_frames[1];
	SIGNAL_FENCE();
	if (!spanbpf_process.header)
		return;
	STORE(thread->shard->top_address, 0);
	STORE(thread->shard->freed_cycles, stopwatch());
	/* Release: pairs with the acquire by which the next owner claims it. */
	__atomic_store_n(&thread->shard->taken, 0, __ATOMIC_RELEASE);
	__atomic_fetch_sub(&spanbpf_process.live_threads, 1, __ATOMIC_RELAXED);
}

/* In a child with a new arena: the forking thread keeps its open spans, and no totals. */
void spanbpf_thread_after_fork(void)
{
	struct thread *thread = current_thread();
	struct arena_shard *shard;

	if (!thread || !spanbpf_process.header)
		return;
	shard = spanbpf_claim_shard(
		(uint32_t)(((char *)thread - spanbpf_runtime.threads) / THREAD_BYTES), UINT64_MAX);
	if (!shard) {
		spanbpf_forget_arena();
		return;
	}
	spanbpf_process.live_threads = 1;
	bind(thread, shard);
}
