/* SPDX-License-Identifier: MIT */
/* The scheduler says nothing of a sleeping thread until it wakes, which may be never. */
#ifndef SPANBPF_COLLECT_SLEEPERS_H
#define SPANBPF_COLLECT_SLEEPERS_H

#include "collect/source.h"

/* Tells the watcher of the threads that are asleep in a source that has been captured. */
int sleepers_seed(const struct source *source, const struct collector *collector,
		  struct error *error);

#endif
