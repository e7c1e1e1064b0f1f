/* SPDX-License-Identifier: MIT */
/* Writes the thread's journal, which spanbpf/journal.h describes. */
#ifndef SPANBPF_RUNTIME_CALLS_JOURNAL_H
#define SPANBPF_RUNTIME_CALLS_JOURNAL_H

#include "runtime/state/node.h"

/* A sampled stack is shown from the function that has this mark. */
ALWAYS_INLINE void note_open_mark(const struct thread *thread, struct arena_node *node,
				  uintptr_t mark)
{
	if (thread->arena.journal_cycles)
		STORE(node->open_mark, mark);
}

/* Call this as soon as a timed call has ended, while its frame still has no node. */
ALWAYS_INLINE void journal_call(struct thread *thread, const struct arena_node *node,
				uint64_t cycles)
{
	struct thread_arena *arena = &thread->arena;

	if (!arena->journal_cycles || cycles <= arena->journal_cycles)
		return;
	arena->journal.calls[arena->journal_calls++ % arena->journal.call_count] =
		(struct journal_call){ node->start_cycles, node->start_cycles + cycles,
				       node->open_mark, node_index(thread, node),
				       thread->identity.tid };
	/* Release: a loader acquires the count before it copies the calls. */
	__atomic_store_n(&arena->journal.head->calls, arena->journal_calls, __ATOMIC_RELEASE);
}

/* Adds a slow call, with the calls inside it. */
void spanbpf_journal_report(struct thread *thread, const struct journal_report *report,
			    const struct trail_call *inside);

#endif
