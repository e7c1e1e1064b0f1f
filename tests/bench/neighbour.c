/* SPDX-License-Identifier: MIT */
/*
 * A process with no spans that does what the watchers see. Prints the nanoseconds for a round trip
 * of a byte between two processes on one CPU, or with an argument for one page fault.
 */
#include <sched.h>
#include <spanbpf/clock.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The fastest of many short batches is the one that nothing else disturbed. */
#define BATCHES 400
#define OPERATIONS 100L
#define PAGE_BYTES 4096L

static void pass(int from, int to)
{
	char byte;

	if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
		exit(0);
}

static int there[2], back[2];
static volatile char *page;

static void start_partner(void)
{
	if (pipe(there) != 0 || pipe(back) != 0 || write(there[1], "", 1) != 1)
		exit(1);
	if (fork() == 0)
		for (close(there[1]);;)
			pass(there[0], back[1]);
}

static void round_trip(void)
{
	pass(back[0], there[1]);
}

static void fault(void)
{
	*page = 1;
	madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
}

static double best_nanos(void (*operation)(void))
{
	uint64_t best = UINT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t nanos = span_clock_read(SPAN_CLOCK_MONOTONIC);

		for (long done = 0; done < OPERATIONS; done++)
			operation();
		nanos = span_clock_read(SPAN_CLOCK_MONOTONIC) - nanos;
		best = nanos < best ? nanos : best;
	}
	return (double)best / OPERATIONS;
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;

	(void)argv;
	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	start_partner();
	printf("%f\n", best_nanos(argc > 1 ? fault : round_trip));
	return 0;
}
