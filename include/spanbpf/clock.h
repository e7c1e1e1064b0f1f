/* SPDX-License-Identifier: MIT */
/* The clocks that time spans. A "cycle" is one tick of whichever an arena uses. */
#ifndef SPANBPF_CLOCK_H
#define SPANBPF_CLOCK_H

#include <stdint.h>
#include <time.h>

enum span_clock {
	SPAN_CLOCK_COUNTER,   /* rdtsc or cntvct_el0 */
	SPAN_CLOCK_MONOTONIC, /* nanoseconds, where the kernel does not trust the counter */
	SPAN_CLOCK_KINDS
};

static inline __attribute__((always_inline)) uint64_t span_clock_read(enum span_clock kind)
{
	struct timespec now;

	if (kind == SPAN_CLOCK_COUNTER) {
#if defined(__x86_64__)
		return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
		uint64_t cycles;

		__asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(cycles));
		return cycles;
#else
#error "spanbpf supports x86-64 and aarch64"
#endif
	}
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
