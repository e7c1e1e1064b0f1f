/* SPDX-License-Identifier: MIT */
/* Reads one of the kernel's clocks, in nanoseconds. */
#ifndef SPANBPF_BASE_NOW_H
#define SPANBPF_BASE_NOW_H

#include "base/quantity.h"

#include <time.h>

static inline int64_t clock_nanos(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NANOS_PER_SECOND + now.tv_nsec;
}

#endif
