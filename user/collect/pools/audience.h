/* SPDX-License-Identifier: MIT */
/* Who an arena counts for, as one of its readers sees that: a loader, or the program itself. */
#ifndef SPANBPF_COLLECT_POOLS_AUDIENCE_H
#define SPANBPF_COLLECT_POOLS_AUDIENCE_H

#include <spanbpf/slots.h>

struct pool_reader {
	const struct lease_table *table;
	int table_file; /* -1 in the program itself */
	uint32_t index; /* of its lease */
	uint64_t serial;
	uint64_t own_process_id; /* for the program itself, which reads no other process; else 0 */
};

static inline bool reader_is_in(const struct pool_reader *reader, uint32_t audience,
				uint64_t newest_serial)
{
	return (audience >> reader->index & 1) && reader->serial <= newest_serial;
}

/* Whether any other reader in the audience of process `pid` is still there, if only stopped. */
bool reader_others_are_in(const struct pool_reader *reader, uint32_t audience,
			  uint64_t newest_serial, uint32_t pid);

#endif
