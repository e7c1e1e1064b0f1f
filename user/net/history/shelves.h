/* SPDX-License-Identifier: MIT */
/*
 * The history's two databases, one on disk and one in memory, each with its aging: a shelf. These
 * functions begin and end work on one, and report and deal with a full disk or a damaged file. The
 * caller holds the lock.
 */
#ifndef SPANBPF_NET_HISTORY_SHELVES_H
#define SPANBPF_NET_HISTORY_SHELVES_H

#include "net/history/aging.h"

#include <pthread.h>

struct history_state {
	size_t bytes;
	bool is_on_disk;
	int64_t evictions, failures, damages;
	int64_t changes;      /* differs whenever a request would get more than before */
	struct error trouble; /* the present one, or the last within an hour; or empty */
};

struct history {
	pthread_mutex_t lock;
	int directory;	/* -1 for none */
	char name[256]; /* of the file, for messages */
	struct shelf {
		struct database database;
		struct aging aging;
		size_t bytes;
	} disk, memory;
	bool is_wanted;
	int64_t next_try_nanos, next_trim_nanos, trouble_nanos;
	struct history_state state;
	struct error last_warning;
};

/* Returns whether the file is open. */
bool shelves_open_disk(struct history *history, int lock_tries);
/* Begins work that adds that many bytes, first to the log and then to the file. */
void shelves_begin_writing(struct history *history, struct shelf *shelf, const struct blob *bytes);
/* These end the work on a database, and deal with a failure of the file. */
int shelves_finish(struct history *history, struct shelf *shelf, struct error *error);
int shelves_trim_and_finish(struct history *history, struct shelf *shelf, struct error *error);
/* Notes that the disk has all of the history again. */
void shelves_note_success(struct history *history);

#endif
