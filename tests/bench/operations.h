/* SPDX-License-Identifier: MIT */
/* What --sched, --syscalls and --faults see, as operations to time. */
#ifndef BENCH_OPERATIONS_H
#define BENCH_OPERATIONS_H

#include <sched.h>
#include <spanbpf/clock.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BATCH_OPERATIONS 100L
#define PAGE_BYTES 4096L

static int there[2], back[2];
static volatile char *page;

static inline void pass(int from, int to)
{
	char byte;

	if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
		exit(0);
}

/* The caller then starts a partner, which runs pass(there[0], back[1]) on the same CPU. */
static inline void prepare_operations(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pipe(there) != 0 || pipe(back) != 0 || write(there[1], "", 1) != 1)
		exit(1);
}

static inline void round_trip(void)
{
	pass(back[0], there[1]);
}

static inline void fault(void)
{
	*page = 1;
	madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
}

static inline void system_call(void)
{
	syscall(SYS_getppid);
}

/* A batch of these is too long to fit between two ticks of a sampler. */
static inline void system_calls(void)
{
	for (int done = 0; done < 100; done++)
		system_call();
}

/* The fastest of many short batches is the one that nothing else disturbed. */
static inline double best_nanos(void (*operation)(void), int batches)
{
	uint64_t best = UINT64_MAX;

	while (batches-- > 0) {
		uint64_t nanos = span_clock_read(SPAN_CLOCK_MONOTONIC);

		for (long done = 0; done < BATCH_OPERATIONS; done++)
			operation();
		nanos = span_clock_read(SPAN_CLOCK_MONOTONIC) - nanos;
		best = nanos < best ? nanos : best;
	}
	return (double)best / BATCH_OPERATIONS;
}

#endif
