/* SPDX-License-Identifier: MIT */
/*
 * What a thread remembers of its recent calls, in its own memory, for BPF to copy. Times are in
 * cycles. These layouts are part of the arena's version.
 */
#ifndef SPANBPF_TRAIL_H
#define SPANBPF_TRAIL_H

#ifndef __bpf__
#include <stdint.h>
#endif

#define TRAIL_CALLS 1024U

/* A call that ended inside a span that may yet turn out slow; or several short ones of one path. */
struct trail_call {
	uint64_t start; /* of the first call; for a record, when it was made */
	uint64_t cycles;
	uint32_t node;
	uint32_t calls;
};

enum slow_flag {
	SLOW_HAS_ID = 1,
	SLOW_PARTIAL = 2, /* the trail no longer reaches back to its start */
};

struct slow_report {
	uint64_t start, cycles, id;
	uint64_t unusual_cycles; /* the threshold of a rule with a ratio, if it passed that; else 0
				  */
	uint32_t node, tid, flags;
	uint32_t slot; /* the SLOT_ID of the arena that has the nodes */
};

#define LONG_CALLS 32U

/*
 * The last calls that were longer than long_call_cycles. They show what a lock's holder was doing.
 */
struct long_calls {
	uint64_t count; /* stored after the call, whose index is its number modulo LONG_CALLS */
	struct long_call {
		uint64_t node_address, start, end;
	} calls[LONG_CALLS];
};

#endif
