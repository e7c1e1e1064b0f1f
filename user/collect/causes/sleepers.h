/* SPDX-License-Identifier: MIT */
/* The scheduler says nothing of a sleeping thread until it wakes, which may be never. */
#ifndef SPANBPF_COLLECT_CAUSES_SLEEPERS_H
#define SPANBPF_COLLECT_CAUSES_SLEEPERS_H

#include "collect/causes/watched_tracee.h"

/* Tells BPF about the threads that are already asleep when a tracee is attached. */
int sleepers_seed(const struct watched_tracee *tracee, const struct watched_process *offsets,
		  struct error *error);

#endif
