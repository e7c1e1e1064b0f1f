/* SPDX-License-Identifier: MIT */
/*
 * The cheapest code that could do each job, to show what the hardware allows. None of it is safe
 * against signals, longjmp, a full stack or a wrong guess.
 *
 *   USE_BARE_STACK   an idle span: it tests a switch, and keeps the stack of open spans
 *   USE_BARE_COUNT   an untimed call: that, and it finds and counts its path
 *   USE_BARE_CALLS   the first, and two calls that do nothing: the least if counting is not inline
 */
#ifndef BENCH_FLOORS_H
#define BENCH_FLOORS_H

#include <stdint.h>
#include <stdlib.h>

struct floor_node {
	uint64_t site, calls;
	struct floor_node *last_child, *successor;
};

struct floor_frame {
	uint64_t site;
	struct floor_node *node;
};

static struct floor_node floor_nodes[64];
static struct floor_frame floor_frames[8] = { { 0, floor_nodes } };
static __thread struct floor_frame *floor_top = &floor_frames[1];
static volatile int floor_switch;

#ifdef USE_BARE_CALLS
#define FLOOR_CALLS 1
#else
#define FLOOR_CALLS 0
#endif

static __attribute__((noinline)) void floor_do_nothing(void)
{
	__asm__ __volatile__("");
}

static inline __attribute__((always_inline)) void floor_test_switch(void)
{
	if (__builtin_expect(floor_switch != FLOOR_CALLS, 0))
		floor_do_nothing();
}

static __attribute__((noinline, unused)) struct floor_node *floor_find(struct floor_node *parent,
								       uint64_t site)
{
	struct floor_node *node = &floor_nodes[1];

	while (node->site && node->site != site)
		node++;
	node->site = site;
	if (parent->last_child)
		parent->last_child->successor = node;
	return node;
}

static inline __attribute__((always_inline)) struct floor_frame *floor_enter(uint64_t site)
{
	struct floor_frame *frame = floor_top;

	floor_test_switch();
#ifdef USE_BARE_COUNT
	struct floor_node *parent = frame[-1].node,
			  *node = parent->last_child ? parent->last_child->successor : NULL;

	if (__builtin_expect(!node || node->site != site, 0))
		node = floor_find(parent, site);
	parent->last_child = frame->node = node;
	node->calls++;
#endif
	*(volatile uint64_t *)&frame->site = site;
	floor_top = frame + 1;
	__asm__ __volatile__("" : : "m"(floor_top));
	return frame;
}

static inline __attribute__((always_inline)) void floor_leave(struct floor_frame *frame)
{
	floor_test_switch();
	floor_top = frame;
}

#endif
