/* SPDX-License-Identifier: MIT */
/* Joins the trail of a slow call, which the runtime kept, with its thread's scheduler history. */
#ifndef SPANBPF_COLLECT_CAUSES_SLOW_CALLS_H
#define SPANBPF_COLLECT_CAUSES_SLOW_CALLS_H

#include "collect/causes/samples.h"

/* Adds the call to the window, if this loader's own rules say that it is slow. */
/* `samples` may be NULL. */
int slow_calls_add(const struct watched_tracee *tracee, struct sample_book *samples,
		   const struct slow_event *event, struct error *error);

#endif
