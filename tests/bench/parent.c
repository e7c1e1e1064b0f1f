/* SPDX-License-Identifier: MIT */
/*
 * For the accuracy of calibration: a parent with a fixed piece of work and 2,000 empty children.
 * Prints the mean nanoseconds of the same work with no spans, timed in the same run.
 */
#include <spanbpf.h>
#include <spanbpf/clock.h>
#include <stdio.h>

#define CHILDREN 2000
#define ROUNDS 3000
#define WORK_NANOS 50000

static uint64_t state = 1;

static __attribute__((noinline)) void work(long steps)
{
	for (long step = 0; step < steps; step++) {
		state = state * 6364136223846793005ULL + 1;
		__asm__ __volatile__("" : "+r"(state));
	}
}

static uint64_t timed_work(long steps, int pieces)
{
	uint64_t start = span_clock_read(SPAN_CLOCK_MONOTONIC);

	for (int piece = 0; piece < pieces; piece++)
		work(steps / pieces);
	return span_clock_read(SPAN_CLOCK_MONOTONIC) - start;
}

static void children_after_work(long steps)
{
	SPANBPF_SPAN("after");
	work(steps);
	for (int child = 0; child < CHILDREN; child++) {
		SPANBPF_SPAN("child");
	}
}

static void children_among_work(long steps)
{
	SPANBPF_SPAN("among");
	for (int child = 0; child < CHILDREN; child++) {
		work(steps / CHILDREN);
		SPANBPF_SPAN("child");
	}
}

int main(void)
{
	const long trial_steps = 10000000;
	long steps =
		WORK_NANOS * trial_steps / (long)timed_work(trial_steps, 1) / CHILDREN * CHILDREN;
	uint64_t whole_nanos = 0, pieces_nanos = 0;

	for (int round = 0; round < ROUNDS; round++) {
		whole_nanos += timed_work(steps, 1);
		children_after_work(steps);
		pieces_nanos += timed_work(steps, CHILDREN);
		children_among_work(steps);
	}
	printf("{\"after\": %f, \"among\": %f}\n", (double)whole_nanos / ROUNDS,
	       (double)pieces_nanos / ROUNDS);
	return 0;
}
