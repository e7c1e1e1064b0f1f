/* SPDX-License-Identifier: MIT */
/* Decides whether the cycle counter can be trusted here. */
#include "runtime.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>

#define COUNTER_SOURCE "tsc "

static bool counter_looks_steady(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & 1U << 8);
}
#else
#define COUNTER_SOURCE "arch_sys_counter "

static bool counter_looks_steady(void)
{
	return true;
}
#endif

/* The kernel takes a clock off this list when it finds it unstable. */
static bool counter_is_trusted(void)
{
	char sources[256] = " ";
	int file = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
			O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (file < 0)
		return counter_looks_steady();
	length = read(file, sources + 1, sizeof(sources) - 2);
	close(file);
	return length > 0 && strstr(sources, " " COUNTER_SOURCE);
}

enum span_clock spanbpf_choose_clock(void)
{
	const char *wanted = secure_getenv("SPANBPF_CLOCK");

	if (wanted && strcmp(wanted, "monotonic") == 0)
		return SPAN_CLOCK_MONOTONIC;
	if (wanted && strcmp(wanted, "counter") == 0)
		return SPAN_CLOCK_COUNTER;
	return counter_is_trusted() ? SPAN_CLOCK_COUNTER : SPAN_CLOCK_MONOTONIC;
}
