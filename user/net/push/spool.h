/* SPDX-License-Identifier: MIT */
/*
 * The spool holds the uploads that wait to be sent, mostly oldest first. They are files, which
 * outlast the agent, or are kept in memory while the disk refuses them. docs/formats.md has the
 * layout of a file. The caller does the locking.
 */
#ifndef SPANBPF_NET_PUSH_SPOOL_H
#define SPANBPF_NET_PUSH_SPOOL_H

#include "base/blob.h"

#include <jansson.h>
#include <sys/types.h>

#define SPOOL_VERSION 1

struct upload {
	char name[80];
	int64_t start_unix_nanos, windows;
	size_t bytes;
	int memory; /* a descriptor, or -1 if it is on disk */
	/* For the pusher: */
	bool has_refused_part;
	int unclear_refusals;
	int64_t accepted_before; /* the pusher's count of accepted parts at the last of those */
};

struct spool {
	int directory; /* -1 until it is opened */
	struct upload *items;
	size_t count, capacity, bytes, bytes_in_memory, count_in_memory;
	unsigned int serial;
};

/* Takes over the descriptor, and takes in what an earlier agent left. */
void spool_open(struct spool *spool, int directory);
void spool_release(struct spool *spool);

/* Returns 0 if the upload is on disk; 1, with a warning in `error`, if it is in memory; or -1. */
int spool_add(struct spool *spool, struct upload upload, const struct blob *header,
	      const struct blob *parts, struct error *error);
void spool_remove(struct spool *spool, size_t index);
/* Moves the first upload behind the others. */
void spool_put_back(struct spool *spool);

/* The last part that the first upload still has. */
struct upload_part {
	json_t *header;
	const char *name; /* the application's, with its tags; it points into the header */
	json_int_t from_unix_nanos, until_unix_nanos;
	struct blob *body;
	off_t offset;
	bool is_only;
};

/* Fails if the file is damaged. The caller releases the header and the body, in any case. */
int spool_read_part(const struct spool *spool, struct upload_part *part, struct error *error);
/* Cuts that part off, so that it is not sent again even after a restart. */
int spool_drop_part(struct spool *spool, const struct upload_part *part, struct error *error);

#endif
