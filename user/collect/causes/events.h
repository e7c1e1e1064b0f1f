/* SPDX-License-Identifier: MIT */
/* Adds the scheduler's events, system calls and long calls to the history, and blames each wait. */
#ifndef SPANBPF_COLLECT_CAUSES_EVENTS_H
#define SPANBPF_COLLECT_CAUSES_EVENTS_H

#include "collect/causes/watched_tracee.h"

/* For EVENT_WOKEN, `waking` is the tracee of the thread that did the waking. It may be NULL. */
int events_add(const struct watched_tracee *tracee, const struct watched_tracee *waking,
	       const struct event *event, struct error *error);

#endif
