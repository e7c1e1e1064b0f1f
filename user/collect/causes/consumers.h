/* SPDX-License-Identifier: MIT */
/*
 * A record is made by the thread that took the work from a queue. So what that thread did during
 * the record's wait is what kept the work waiting.
 */
#ifndef SPANBPF_COLLECT_CAUSES_CONSUMERS_H
#define SPANBPF_COLLECT_CAUSES_CONSUMERS_H

#include "collect/causes/watched_tracee.h"

/* Adds one wait to the record's OWN_CONSUMER_IN. The times are on CLOCK_MONOTONIC. */
int consumers_note_wait(const struct watched_tracee *tracee, uint32_t record, uint32_t tid,
			int64_t start, int64_t end, struct error *error);
/*
 * Where most waits are long, none is a slow call. For such a record this adds the slowest waits
 * that have ended since `since`.
 */
int consumers_note_slowest(const struct watched_tracee *tracee, int64_t since, struct error *error);

#endif
