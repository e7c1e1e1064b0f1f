/* SPDX-License-Identifier: MIT */
/* Finds who holds the mutex that an open call is waiting for, since no wake-up will say. */
#ifndef SPANBPF_COLLECT_CAUSES_MUTEX_OWNERS_H
#define SPANBPF_COLLECT_CAUSES_MUTEX_OWNERS_H

#include "collect/causes/watched_tracee.h"
#include "collect/events/watcher.h"

/* Sets `holder_tid` in the open calls of the current window. */
void mutex_owners_note(const struct watched_tracee *tracee, const struct watcher_reading *reading);

#endif
