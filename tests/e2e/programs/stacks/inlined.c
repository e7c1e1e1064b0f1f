/* SPDX-License-Identifier: MIT */
/* All its time is in one loop, which is inlined twice. The comments mark lines for the tests. */
#include "busy.h"

#include <spanbpf.h>

#define INLINE static inline __attribute__((always_inline))

static volatile unsigned long sink;

INLINE void inner(long turns)
{
	unsigned long value = sink;

	/* Each turn waits for the last in a register, so both copies run at one speed. */
	/* clang-format off */
	for (long turn = 0; turn < turns; turn++) value = value * value + 1; /* loop */
	/* clang-format on */
	sink = value;
}

INLINE void middle(long turns)
{
	inner(3 * turns); /* thrice */
	inner(turns);	  /* once */
}

static KEEP void outer(long turns)
{
	SPANBPF_FUNC(); /* site */
	middle(turns);	/* call */
}

int main(int argc, char **argv)
{
	(void)argv;
	FOR_CYCLES(BUSY_CLOCKS)
		outer(100000L * argc); /* top */
	return 0;
}
