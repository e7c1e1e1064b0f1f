/* SPDX-License-Identifier: MIT */
/* The scheduler says nothing of a sleeping thread until it wakes, which may be never. */
#ifndef SPANBPF_COLLECT_CAUSES_SLEEPERS_H
#define SPANBPF_COLLECT_CAUSES_SLEEPERS_H

#include "collect/tracee/tracee.h"

/* Tells the watcher of the threads that are asleep in a tracee that has been captured. */
int sleepers_seed(const struct tracee *tracee, const struct collector *collector,
		  struct error *error);

#endif
