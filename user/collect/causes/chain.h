/* SPDX-License-Identifier: MIT */
/*
 * Finds what a wait was really for. Its waker may be another victim, or have left its slow span
 * already; so this goes back through what the waker did during the wait, and wherever that one was
 * blocked in turn, through its own waker.
 */
#ifndef SPANBPF_COLLECT_CAUSES_CHAIN_H
#define SPANBPF_COLLECT_CAUSES_CHAIN_H

#include "collect/causes/sched_history.h"
#include "collect/counters/accumulator.h"

/* Blames the part of a blocked stretch that lies after `from`. One with no waker adds nothing. */
int chain_blame(const struct sched_history *history, struct accumulator *accumulator,
		const struct stretch *wait, int64_t from, struct blame_list *list,
		struct error *error);

#endif
