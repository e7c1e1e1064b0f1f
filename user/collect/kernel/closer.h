/* SPDX-License-Identifier: MIT */
/* Removes uprobes on another thread: each takes the kernel tens of milliseconds. */
#ifndef SPANBPF_COLLECT_KERNEL_CLOSER_H
#define SPANBPF_COLLECT_KERNEL_CLOSER_H

#include "base/error.h"

struct bpf_link;
struct closer;

struct closer *closer_new(struct error *error);
/* Takes over the link. NULL is allowed. */
void closer_add(struct closer *closer, struct bpf_link *link);
/* Waits until every link is gone. */
void closer_free(struct closer *closer);

#endif
