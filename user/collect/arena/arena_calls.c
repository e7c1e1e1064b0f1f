/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_calls.h"

#include <math.h>

static int64_t bounded(double nanos)
{
	return llrint(fmax(-0x1p61, fmin(0x1p61, nanos)));
}

struct call arena_calls_make(const struct capture *capture, double cycles_per_nano, uint32_t tid,
			     uint64_t start_cycles, uint64_t cycles)
{
	int64_t start =
		capture->now_unix_nanos -
		bounded((double)(int64_t)(capture->now_cycles - start_cycles) / cycles_per_nano);

	return (struct call){ .start_unix_nanos = start > 0 ? start : 0,
			      .duration_nanos = bounded((double)cycles / cycles_per_nano),
			      .pid = capture->pid,
			      .tid = tid };
}

uint64_t arena_calls_rank(struct call_ranking *ranking, const struct arena_node *node,
			  uint64_t all_calls, uint64_t calls, const struct capture *capture,
			  double cycles_per_nano)
{
	uint64_t longest = 0;

	for (const struct arena_call *slot = node->slowest; slot < node->slowest + ARENA_SLOWEST;
	     slot++) {
		uint64_t start = SHARED_READ(slot->start), word = SHARED_READ(slot->cycles);
		uint64_t cycles = word & ~ARENA_CALL_HAS_ID;
		uint32_t later_calls = (uint32_t)all_calls - SHARED_READ(slot->ordinal);
		uint32_t tid = SHARED_READ(slot->tid);
		uint64_t id = SHARED_READ(slot->id);
		struct call call;

		if (!start || start != SHARED_READ(slot->start) || later_calls >= calls ||
		    cycles > ARENA_CALL_CYCLES_MAX)
			continue;
		longest = cycles > longest ? cycles : longest;
		/*
		 * With many threads most calls miss the ranking, so this is tested before the
		 * costly dating.
		 */
		if (ranking->count == CALLS_KEPT &&
		    (double)cycles <
			    (double)ranking->calls[CALLS_KEPT - 1].duration_nanos * cycles_per_nano)
			continue;
		call = arena_calls_make(capture, cycles_per_nano, tid, start, cycles);
		call.has_id = word & ARENA_CALL_HAS_ID;
		call.id = id;
		call_rank(ranking, &call);
	}
	return longest;
}

bool arena_calls_id(const struct arena_node *node, uint64_t start_cycles, uint64_t *id)
{
	uint64_t given;

	if (SHARED_READ(node->id_start) != start_cycles + 1)
		return false;
	given = SHARED_READ(node->id);
	if (SHARED_READ(node->start_cycles) != start_cycles)
		return false;
	*id = given;
	return true;
}
