/* SPDX-License-Identifier: MIT */
/* Finds the threads that have been blocked in a span for long, and follows the owners of mutexes.
 */
#ifndef SPANBPF_COLLECT_CAUSES_STUCK_THREADS_H
#define SPANBPF_COLLECT_CAUSES_STUCK_THREADS_H

#include "collect/causes/watched_tracee.h"

/* Gives each path that has such a thread its stuck chain. */
int stuck_threads_note(const struct watched_tracee *tracee, const struct watcher_reading *reading,
		       struct error *error);

#endif
