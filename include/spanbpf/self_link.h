/* SPDX-License-Identifier: MIT */
/* What libspanbpf_self asks of the runtime, which may be another copy than the one it came with. */
#ifndef SPANBPF_SELF_LINK_H
#define SPANBPF_SELF_LINK_H

#include <spanbpf/leases.h>

/* The program's own lease. */
struct own_lease {
	const struct lease_table *table;
	uint64_t serial, process_id, since_cycles;
	enum pool_kind pool;
	bool is_pool_open; /* if not, a slot needs an mprotect before it is read */
};

struct self_link {
	uint32_t version; /* ARENA_VERSION */
	/* Turns spans on. Returns false if the process has nowhere to count. */
	bool (*start)(struct own_lease *lease);
	void (*stop)(void);
};

/* Starts the runtime if need be. Returns NULL if it cannot start, or is too old to have a link. */
const struct self_link *spanbpf_self_link(void);

#endif
