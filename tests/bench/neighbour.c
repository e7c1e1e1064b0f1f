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

#define OPERATIONS 10000L
#define PAGE_BYTES 4096L

static void pass(int from, int to)
{
	char byte;

	if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
		exit(0);
}

static uint64_t ping_pong(void)
{
	int there[2], back[2];
	uint64_t start;

	if (pipe(there) != 0 || pipe(back) != 0 || write(there[1], "", 1) != 1)
		exit(1);
	if (fork() == 0)
		for (close(there[1]);;)
			pass(there[0], back[1]);
	pass(back[0], there[1]);
	start = span_clock_read(SPAN_CLOCK_MONOTONIC);
	for (long trip = 0; trip < OPERATIONS; trip++)
		pass(back[0], there[1]);
	return span_clock_read(SPAN_CLOCK_MONOTONIC) - start;
}

static uint64_t faults(void)
{
	volatile char *page =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t start = span_clock_read(SPAN_CLOCK_MONOTONIC);

	for (long fault = 0; fault < OPERATIONS; fault++) {
		*page = 1;
		madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
	}
	return span_clock_read(SPAN_CLOCK_MONOTONIC) - start;
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;

	(void)argv;
	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	printf("%f\n", (double)(argc > 1 ? faults() : ping_pong()) / OPERATIONS);
	return 0;
}
