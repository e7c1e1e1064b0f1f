/* SPDX-License-Identifier: MIT */
/* What waits in memory while the file cannot be written. The caller holds the history's lock. */
#ifndef SPANBPF_NET_HISTORY_BACKLOG_H
#define SPANBPF_NET_HISTORY_BACKLOG_H

#include "net/history/shelves.h"

/* The database in memory is open only while it has something for the disk. */
static inline bool backlog_is_waiting(const struct history *history)
{
	return history->memory.database.handle;
}

/* Returns true if the disk is worth a try, and has all that was waiting for it. */
bool backlog_catch_up(struct history *history);

#endif
