/* SPDX-License-Identifier: MIT */
#include "runtime/spans/allocation_stacks.h"

#include "runtime/calls/activation.h"
#include "runtime/calls/ending.h"
#include "runtime/memory/tree.h"
#include "runtime/spans/thread_pool.h"
#include "runtime/state/node.h"

#include <errno.h>

/* Stacks must leave room for spans. Past these, a new stack is cut to its innermost function. */
#define WHOLE_STACK_NODES (ARENA_NODES / 8)
#define WHOLE_STACK_BYTES (ARENA_NAME_BYTES / 2)

struct thread *spanbpf_start_unmarked_thread(void)
{
	/* The word changes with the leases, so they are read once for each of its values. */
	static uint64_t unwanted_word;
	uint64_t word = spanbpf_semaphores;
	struct terms terms;

	if (word == LOAD(unwanted_word) || current_thread() || !notice_fork())
		return NULL;
	spanbpf_read_terms(&terms, NULL, stopwatch());
	if (keeps_allocation_stacks(&terms))
		return spanbpf_thread_acquire() ? spanbpf_catch_up() : NULL;
	STORE(unwanted_word, word);
	return NULL;
}

static struct arena_node *find_node(struct thread *thread)
{
	uint64_t addresses[NAME_STACK_FRAMES_MAX];
	size_t count = spanbpf_runtime.alloc_services->take_stack(addresses, thread_top[-1].mark);
	bool has_room = thread->newest_node < WHOLE_STACK_NODES &&
			thread->arena.name_bytes_used < WHOLE_STACK_BYTES;
	struct arena_node *node =
		spanbpf_child_for_stack(thread, thread_top[-1].node, addresses, count, has_room);

	if (node || count <= 1)
		return node;
	addresses[1] = NAME_STACK_CUT;
	return spanbpf_child_for_stack(thread, thread_top[-1].node, addresses, 2,
				       thread->newest_node < 2 * WHOLE_STACK_NODES);
}

/* A thread with no spans finds out only here that its lease has ended, or that its arena is full.
 */
struct arena_node *spanbpf_sample_allocation(struct thread *thread, uint64_t allocations,
					     uint64_t bytes)
{
	struct arena_node *node;
	int saved_errno = errno;
	uint64_t since;

	if (!begin_work(thread, (uintptr_t)__builtin_frame_address(0)))
		return thread_top[-1].node;
	since = spanbpf_follow_switch(thread);
	node = thread->active && thread_top[-1].node ? find_node(thread) : NULL;
	if (node) {
		ADD(node->allocations, allocations);
		ADD(node->allocated_bytes, bytes);
	}
	if (thread->active)
		charge_overhead(thread_top - 1, since, stopwatch());
	end_work(thread);
	errno = saved_errno;
	return node || !thread->active ? node : thread_top[-1].node;
}
