/* SPDX-License-Identifier: MIT */
/*
 * Finds the span that a wait was really for. The thread that ended the wait may have been waiting
 * too, or may have left its slow span already. So the search goes back through what that thread did
 * during the wait. Wherever it was blocked in turn, the search follows its own waker.
 */
#ifndef SPANBPF_COLLECT_CAUSES_CHAIN_H
#define SPANBPF_COLLECT_CAUSES_CHAIN_H

#include "collect/causes/sched_history.h"
#include "collect/counters/accumulator.h"

/*
 * Returns a thread's absence of that index. If a timeout or a signal ended it, and the thread went
 * straight back to the same wait, it has the waker that ended that wait by `until`.
 */
struct interval chain_absence(const struct track *absences, size_t index, int64_t until);
/* The same for a wait that is not in the track yet: returns when the first such try began. */
int64_t chain_first_try(const struct track *absences, const struct interval *wait);
/* Blames the part of a wait that lies after `from`. A wait with no known waker adds nothing. */
int chain_blame(const struct sched_history *history, struct accumulator *accumulator,
		const struct interval *wait, int64_t from, struct blame_list *list,
		struct error *error);

#endif
