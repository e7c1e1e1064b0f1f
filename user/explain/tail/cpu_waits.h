/* SPDX-License-Identifier: MIT */
/* Finds why slow calls waited for a CPU: a cgroup's quota, or another thread. */
#ifndef SPANBPF_EXPLAIN_TAIL_CPU_WAITS_H
#define SPANBPF_EXPLAIN_TAIL_CPU_WAITS_H

#include "explain/tail/tail.h"

int cpu_waits_find(struct tail *tail, struct error *error);
/*
 * Appends the largest cause in a list of takers and quotas, and sets `*culprit`. Returns the kind
 * of that cause.
 */
const char *cpu_waits_describe(struct caption *text, const struct blame_list *causes,
			       struct culprit *culprit);

#endif
