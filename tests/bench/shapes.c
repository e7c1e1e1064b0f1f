/* SPDX-License-Identifier: MIT */
/*
 * The trees that every profiler is given, with empty spans so that all the time is the
 * profiler's. A macro chooses the profiler. Each leaf holds a compiler barrier, as real work
 * would be; with SPACED there is one between spans as well.
 */
#include "shapes.h"

#define BARRIER __asm__ __volatile__("" ::: "memory");
#ifdef SPACED
#define BETWEEN BARRIER
#else
#define BETWEEN
#endif

/* clang-format off */
#if defined(USE_CLOCK)
#include <spanbpf/clock.h>
#define SPAN(id, body) { span_clock_read(SPAN_CLOCK_COUNTER); body span_clock_read(SPAN_CLOCK_COUNTER); }
#elif defined(USE_BASELINE)
#include "baseline.h"
#define SPAN(id, body) { struct baseline_span span##id = baseline_enter(id); body baseline_leave(span##id); }
#elif defined(BARE)
#include "floors.h"
#define SPAN(id, body) { struct floor_frame *frame##id = floor_enter(id); body floor_leave(frame##id); }
#elif defined(USE_TRACY)
/* Built as C++, where Tracy's zones are inline and cheapest. */
#include <tracy/Tracy.hpp>
#define SPAN(id, body) { ZoneNamedN(zone##id, #id, true); body }
#elif defined(USE_UFTRACE)
/* uftrace sees functions, so each span is one. */
#define SPAN(id, body) { __attribute__((noipa)) void span##id(void) { body BARRIER } span##id(); }
#else
#include <spanbpf.h>
#define SPAN(id, body) { SPANBPF_SPAN(#id); BETWEEN body } BETWEEN
#endif

#define LEAF(id) SPAN(id, BARRIER)
#define SIX_LEAVES(id) LEAF(id##1) LEAF(id##2) LEAF(id##3) LEAF(id##4) LEAF(id##5) LEAF(id##6)

void run_narrow(long trees)
{
	while (trees-- > 0)
		SPAN(1, SPAN(2, LEAF(3)) SPAN(4, LEAF(5)))
}

void run_wide(long trees)
{
	while (trees-- > 0)
		SPAN(6, SIX_LEAVES(1) SIX_LEAVES(2) SIX_LEAVES(3) SIX_LEAVES(4))
}
/* clang-format on */
