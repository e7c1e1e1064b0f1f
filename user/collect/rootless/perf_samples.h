/* SPDX-License-Identifier: MIT */
/* Turns perf's samples of user stacks into the form that BPF gives them. */
#ifndef SPANBPF_COLLECT_ROOTLESS_PERF_SAMPLES_H
#define SPANBPF_COLLECT_ROOTLESS_PERF_SAMPLES_H

#include "collect/events/event_queue.h"
#include "collect/rootless/perf_rings.h"

void perf_samples_ask(struct perf_event_attr *attributes);
/* The copy ends at `mark`, if that is on the stack. A sample with no user stack is passed over. */
int perf_samples_queue(const struct perf_record *sample, const struct event *event, uint64_t mark,
		       struct event_queue *queue, struct error *error);

#endif
