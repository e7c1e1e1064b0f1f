/* SPDX-License-Identifier: MIT */
/* Opens and checks the table of leases and the pools that a process shares with its family. */
#ifndef SPANBPF_COLLECT_ARENA_FAMILY_FILE_H
#define SPANBPF_COLLECT_ARENA_FAMILY_FILE_H

#include "base/error.h"
#include "os/process_mappings.h"

#include <spanbpf/slots.h>

/* A descriptor that is not open is -1. */
struct family_file {
	int table;
	int pools[POOL_KINDS];	     /* only the founder has the first */
	uint64_t inode;		     /* of the table; it tells one family from another */
	struct family_header header; /* a copy, which has been checked */
};

#define FAMILY_FILE_NONE ((struct family_file){ .table = -1, .pools = { -1, -1 } })

/* Returns 1 if the process is of a family, whose files are now open; 0 if it is not; or -1. */
int family_file_open(struct family_file *file, const struct process_handle *process,
		     const struct mapping_list *mappings, struct error *error);
/* Closes the descriptors. The inode and the header stay. */
void family_file_close(struct family_file *file);

/* What a process of a family says of itself. The id is 0 if it could not be read. */
struct member_identity {
	uint64_t id;
	uint32_t pid, stacks_used;
};

struct member_identity family_read_identity(const struct family_header *header,
					    const struct process_handle *process);
/* Returns false unless a live thread of that process has the stack. */
bool family_read_thread(const struct family_header *header, const struct process_handle *process,
			uint64_t process_id, uint32_t stack, struct thread_identity *thread);

#endif
