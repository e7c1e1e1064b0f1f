/* SPDX-License-Identifier: MIT */
/*
 * The cheapest code that could do each job, to show what the hardware allows. None of it is safe
 * against signals, longjmp, a full stack or a wrong guess.
 *
 * The macro BARE is one of the jobs below.
 */
#ifndef BENCH_FLOORS_H
#define BENCH_FLOORS_H

#include <spanbpf/clock.h>
#include <stdint.h>
#include <stdlib.h>

/* An idle span: it tests a switch, and keeps the stack of open spans. */
#define BARE_stack 1
/* The same, and two calls that do nothing: the least that an untimed call costs out of line. */
#define BARE_calls 2
/* An untimed call: the stack, and finding and counting its path. */
#define BARE_count 3
/* An exact span: the count, and its time, its maximum and its histogram. */
#define BARE_timing 4
/* The same in two functions, as it must be if a site is to stay small. */
#define BARE_timing_calls 5

#define FLOOR_COUNTS (BARE >= BARE_count)
#define FLOOR_TIMES (BARE >= BARE_timing)
#if BARE == BARE_timing_calls
#define FLOOR_STEP static __attribute__((noipa))
#else
#define FLOOR_STEP static inline __attribute__((always_inline))
#endif

struct floor_node {
	uint64_t site, calls;
	struct floor_node *last_child, *successor;
#if FLOOR_TIMES
	uint64_t start_cycles, cycles, max_cycles, last_bucket;
	uint64_t buckets[64 * 8];
#endif
};

struct floor_frame {
	uint64_t site;
	struct floor_node *node;
};

static struct floor_node floor_nodes[64];
static struct floor_frame floor_frames[8] = { { 0, floor_nodes } };
static __thread struct floor_frame *floor_top = &floor_frames[1];
static volatile int floor_switch;

static __attribute__((noinline)) void floor_do_nothing(void)
{
	__asm__ __volatile__("");
}

static inline __attribute__((always_inline)) void floor_test_switch(void)
{
	if (__builtin_expect(floor_switch != (BARE == BARE_calls), 0))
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

FLOOR_STEP struct floor_frame *floor_enter(uint64_t site)
{
	struct floor_frame *frame = floor_top;

	floor_test_switch();
#if FLOOR_COUNTS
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
#if FLOOR_TIMES
	node->start_cycles = span_clock_read(SPAN_CLOCK_COUNTER);
#endif
	return frame;
}

FLOOR_STEP void floor_leave(struct floor_frame *frame)
{
#if FLOOR_TIMES
	struct floor_node *node = frame->node;
	uint64_t cycles = span_clock_read(SPAN_CLOCK_COUNTER) - node->start_cycles;
	uint64_t power = 60 - (uint64_t)__builtin_clzll(cycles + 8);

	node->cycles += cycles;
	/* One call late, as in the runtime: a store that waits for the clock stalls its next read.
	 */
	node->buckets[node->last_bucket]++;
	node->last_bucket = 8 * power + ((cycles + 8) >> power);
	if (__builtin_expect(cycles > node->max_cycles, 0))
		node->max_cycles = cycles;
#endif
	floor_test_switch();
	floor_top = frame;
}

#endif
