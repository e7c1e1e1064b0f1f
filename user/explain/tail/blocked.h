/* SPDX-License-Identifier: MIT */
/* Finds where slow calls were blocked, and who held them up. */
#ifndef SPANBPF_EXPLAIN_TAIL_BLOCKED_H
#define SPANBPF_EXPLAIN_TAIL_BLOCKED_H

#include "explain/tail/tail.h"

/* A cause that has to do with memory gets only its place as text; running_find completes it. */
int blocked_find(struct tail *tail, struct error *error);
/* Appends "behind PUT > flush in fsync (PID 42, thread 45)", and returns the kind of cause. */
const char *blocked_describe_blockers(struct caption *text, const struct blame_list *blockers);

#endif
