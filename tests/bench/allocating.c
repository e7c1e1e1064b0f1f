/* SPDX-License-Identifier: MIT */
/* Prints the cost of a malloc and a free, some calls below a span. */
#include <spanbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TURNS 20000

static void *volatile block;

/* NOLINTNEXTLINE(misc-no-recursion): it makes the stack deep */
static __attribute__((noinline)) void allocate(int depth)
{
	if (depth)
		allocate(depth - 1);
	for (int turn = 0; !depth && turn < TURNS; turn++) {
		block = malloc(64);
		free(block);
	}
	block = NULL;
}

int main(void)
{
	SPANBPF_FUNC();
	double best = 1e9;

	while (clock() < CLOCKS_PER_SEC) {
		clock_t start = clock();
		double nanos;

		allocate(10);
		nanos = 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / TURNS;
		best = nanos < best ? nanos : best;
	}
	printf("nanos %.1f\n", best);
	return 0;
}
