/* SPDX-License-Identifier: MIT */
/* Finds what slow calls did on a CPU: rare code, spinning, or work that memory made for the kernel.
 */
#ifndef SPANBPF_EXPLAIN_TAIL_RUNNING_H
#define SPANBPF_EXPLAIN_TAIL_RUNNING_H

#include "explain/tail/tail.h"

/* Call this after blocked_find. */
int running_find(struct tail *tail, struct error *error);

#endif
