/* SPDX-License-Identifier: MIT */
/* What a span does to its node. The fast path and the slow path share these steps. */
#ifndef SPANBPF_RUNTIME_STATE_NODE_H
#define SPANBPF_RUNTIME_STATE_NODE_H

#include "runtime/state/compiler.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* These match no site: a real hash has its top bit set, and a site not yet hashed has 0. */
enum {
	NAME_HASH_NONE = 1,
	NAME_HASH_SCRATCH
};
#define SCRATCH_ROW 1

#define SAME_OFFSET(field) \
	(offsetof(struct spanbpf_counter, field) == offsetof(struct arena_node, field))
_Static_assert(SAME_OFFSET(name_hash) && SAME_OFFSET(last_child) && SAME_OFFSET(successor) &&
		       SAME_OFFSET(untimed) && SAME_OFFSET(untimed_limit),
	       "the header's inline code knows these");
_Static_assert((int)NAME_WAIT == SPANBPF_KIND_WAIT_ && (int)NAME_RECORD == SPANBPF_KIND_RECORD_,
	       "sites carry kinds");

/*
 * Returns the index of the highest set bit. `flip` is the result of top_bit(1, 0). On AMD cores bsr
 * is slow and lzcnt is fast. A core too old for lzcnt runs it as bsr, and the two results differ by
 * an xor with 63.
 */
ALWAYS_INLINE uint64_t top_bit(uint64_t value, uint64_t flip)
{
#if defined(__x86_64__)
	__asm__("lzcnt %0, %0" : "+r"(value) : : "cc");
	return value ^ flip;
#else
	(void)flip;
	return 63 - (uint64_t)__builtin_clzll(value);
#endif
}

ALWAYS_INLINE uint32_t node_index(const struct thread *thread, const struct arena_node *node)
{
	return (uint32_t)(((uintptr_t)node - (uintptr_t)thread->arena.nodes) / sizeof(*node));
}

/* Returns the link to the child with that hash, or the empty link where it belongs. */
ALWAYS_INLINE uint32_t *node_child_link(const struct thread *thread, struct arena_node *parent,
					uint64_t hash)
{
	struct arena_node *nodes = thread->arena.nodes;
	uint32_t *link = &parent->child_tree;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a parent implies nodes */
	for (uint64_t bits = hash; *link && nodes[*link].name_hash != hash; bits >>= 2)
		link = &nodes[*link].branches[bits & 3];
	return link;
}

ALWAYS_INLINE bool node_is_open(const struct arena_node *node)
{
	return node->time & 1;
}

ALWAYS_INLINE bool node_is_open_untimed(const struct arena_node *node)
{
	return node->untimed & 1;
}

/*
 * Returns the node of a frame that is being ended, or NULL. A frame can lack its node while its
 * call is open: a signal handler has jumped out of the fast path, or moved the thread under it.
 */
ALWAYS_INLINE struct arena_node *node_to_end(struct spanbpf_frame *frame)
{
	const struct arena_node *parent = frame[-1].node;

	if (frame->node || !parent || !thread_of(frame)->active)
		return frame->node;
	return node_is_open(parent->last_child) || node_is_open_untimed(parent->last_child)
		       ? parent->last_child
		       : NULL;
}

/* Relaxed: the loader may store a 0, which need not be seen at once. */
ALWAYS_INLINE bool node_has_grant(const struct arena_node *node)
{
	return node->untimed < LOAD(node->untimed_limit);
}

ALWAYS_INLINE uint64_t node_all_calls(const struct arena_node *node)
{
	return node->calls + node->untimed / 2;
}

/* The call's duration counts from `start`, and the node's total from `now`. */
ALWAYS_INLINE void node_open(struct arena_node *node, uint64_t start, uint64_t now)
{
	STORE(node->start_cycles, start);
	SUBTRACT(node->time, 2 * now - 1);
}

/* Returns the call's duration. */
ALWAYS_INLINE uint64_t node_close(struct arena_node *node, uint64_t now)
{
	uint64_t cycles = now - node->start_cycles;

	ADD(node->time, 2 * now - 1);
	return cycles;
}

ALWAYS_INLINE bool node_own_id(const struct arena_node *node, uint64_t *id)
{
	*id = node->id;
	return node->id_start == node->start_cycles + 1;
}

ALWAYS_INLINE void node_set_id(struct arena_node *node, uint64_t id)
{
	STORE(node->id, id);
	/* Release: the loader acquires this before it reads the id. */
	__atomic_store_n(&node->id_start, node->start_cycles + 1, __ATOMIC_RELEASE);
}

/* A grant stands for whole calls, so a path whose calls are suspended gets no more grants. */
ALWAYS_INLINE void node_mark_suspending(struct arena_node *node)
{
	node->suspends = true;
	node->period = 0;
	STORE(node->untimed_limit, 0);
}

ALWAYS_INLINE uint64_t node_take_earlier(struct arena_node *node)
{
	uint64_t cycles = node->earlier_cycles;

	node->earlier_cycles = 0;
	return cycles;
}

/* The bucket of the node's last call. A node finds its own rows, whatever its thread has done. */
ALWAYS_INLINE uint64_t *node_pending_calls(struct arena_node *node)
{
	return (uint64_t *)((char *)node - node->rows_distance) + node->pending_bucket;
}

/*
 * Counts a call. Returns false, with nothing counted, if the node lacks the histogram row for that
 * duration. Each call adds the previous call to the histogram, so a node's first call adds to row
 * 0, which no node owns.
 */
ALWAYS_INLINE bool node_count(struct arena_node *node, uint64_t cycles)
{
	uint64_t *pending = node_pending_calls(node);
	/* arena_bucket, in the two parts that are needed. */
	uint64_t value = cycles + ARENA_ROW_BUCKETS;
	uint64_t power = top_bit(value, spanbpf_process.top_bit_flip) - 3;
	uint32_t row = node->rows[power];

	if (unlikely(!row))
		return false;
	/* Releases: the loader acquires these in reverse, and the node's time after them. */
	ADD(*pending, 1);
	__atomic_store_n(&node->pending_bucket,
			 (row - 1) * ARENA_ROW_BUCKETS + (uint32_t)(value >> power),
			 __ATOMIC_RELEASE);
	ADD(node->calls, 1);
	return true;
}

ALWAYS_INLINE void trail_append(struct thread *thread, const struct arena_node *node,
				uint64_t start, uint64_t cycles)
{
	thread->trail[thread->trail_count++] =
		(struct trail_call){ start, cycles, node_index(thread, node), 1 };
}

#endif
