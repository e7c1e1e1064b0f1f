/* SPDX-License-Identifier: MIT */
/*
 * An in-process profiler of the design that MongoDB describes for its tracing profiler: a tree
 * for each thread, four children inline and a hash table past that, a count and a sum of cycles.
 * It keeps no histogram or maximum, and has no off switch. Its hot path is inline.
 */
#ifndef BENCH_BASELINE_H
#define BENCH_BASELINE_H

#include <spanbpf/clock.h>
#include <stdlib.h>

#define BASELINE_INLINE_CHILDREN 4
#define BASELINE_TABLE_SLOTS 64
#define BASELINE_NODES 64

struct baseline_child {
	uint32_t tag, node;
};

struct baseline_node {
	uint64_t count, cycles;
	uint32_t child_count;
	struct baseline_child children[BASELINE_INLINE_CHILDREN];
	struct baseline_child *table;
};

struct baseline_span {
	uint32_t node, parent;
	uint64_t start_cycles;
};

static __thread struct baseline_node baseline_nodes[BASELINE_NODES];
static __thread uint32_t baseline_current, baseline_last_node;

static inline struct baseline_child *baseline_slot(struct baseline_child *table, uint32_t tag)
{
	uint32_t slot = tag * 0x9e3779b1U >> 26;

	while (table[slot].node && table[slot].tag != tag)
		slot = (slot + 1) % BASELINE_TABLE_SLOTS;
	return &table[slot];
}

static __attribute__((noinline)) uint32_t baseline_add(struct baseline_node *parent, uint32_t tag)
{
	struct baseline_child child = { tag, ++baseline_last_node };

	if (parent->child_count < BASELINE_INLINE_CHILDREN) {
		parent->children[parent->child_count++] = child;
		return child.node;
	}
	if (!parent->table) {
		parent->table = calloc(BASELINE_TABLE_SLOTS, sizeof(child));
		if (!parent->table)
			abort();
		for (int index = 0; index < BASELINE_INLINE_CHILDREN; index++)
			*baseline_slot(parent->table, parent->children[index].tag) =
				parent->children[index];
	}
	*baseline_slot(parent->table, tag) = child;
	return child.node;
}

static inline __attribute__((always_inline)) struct baseline_span baseline_enter(uint32_t tag)
{
	struct baseline_span span = { .parent = baseline_current };
	struct baseline_node *parent = &baseline_nodes[span.parent];

	if (parent->table)
		span.node = baseline_slot(parent->table, tag)->node;
	else
		for (uint32_t index = 0; !span.node && index < parent->child_count; index++)
			span.node = parent->children[index].tag == tag
					    ? parent->children[index].node
					    : 0;
	if (__builtin_expect(!span.node, 0))
		span.node = baseline_add(parent, tag);
	baseline_current = span.node;
	span.start_cycles = span_clock_read(SPAN_CLOCK_COUNTER);
	return span;
}

/* Atomic stores, as another thread would be reading them. */
static inline __attribute__((always_inline)) void baseline_leave(struct baseline_span span)
{
	uint64_t cycles = span_clock_read(SPAN_CLOCK_COUNTER) - span.start_cycles;
	struct baseline_node *node = &baseline_nodes[span.node];

	__atomic_store_n(&node->cycles, node->cycles + cycles, __ATOMIC_RELAXED);
	__atomic_store_n(&node->count, node->count + 1, __ATOMIC_RELAXED);
	baseline_current = span.parent;
}

#endif
