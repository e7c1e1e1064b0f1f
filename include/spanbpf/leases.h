/* SPDX-License-Identifier: MIT */
/*
 * The switch. A loader turns spans on by holding a lease in a table that the first process of a
 * family makes, and that all its children inherit. Only loaders can write the table.
 *
 * A lease applies to a process that has been invited to it. The loader writes the invitation into
 * the process's private memory, and then rings its doorbell, which is a byte of the word that idle
 * threads test. A child inherits both. These layouts are part of ARENA_VERSION.
 */
#ifndef SPANBPF_LEASES_H
#define SPANBPF_LEASES_H

#include <spanbpf/arena.h>
#include <spanbpf/probes.h>

#define LEASE_FILE_NAME "spanbpf-leases"
#define LEASES 32U
#define LEASE_GUESTS 1024U
/* This entry is not a loader's. A program that profiles itself keeps its lease in private memory.
 */
#define LEASE_OWN (LEASES - 1)
/* The serials of loaders are this far apart, so that those of a program fit between them. */
#define LEASE_SERIAL_STEP (1ULL << 24)

enum lease_flag {
	LEASE_ALLOWS_SAMPLING = 1,
	LEASE_COUNTS_ALLOCATIONS = 2,
	LEASE_KEEPS_THREADS_APART =
		4,	     /* an exited thread's arena passes on only as a last resort */
	LEASE_IS_PAUSED = 8, /* while spanbpf:leave is on, no call is counted */
	/* A loader with no BPF reads these from the journals that journal.h describes. */
	LEASE_JOURNALS_CALLS = 16,
	LEASE_JOURNALS_SLOW_CALLS = 32,
	LEASE_KEEPS_ALLOCATION_STACKS = 64,
};

/* A process has one for each lease. */
struct invitation {
	uint64_t since_cycles;
	uint32_t passes_to_children;
	uint32_t token; /* random, so that the loader can tell its own invitations */
	uint64_t serial;
};

struct lease {
	uint64_t serial;   /* higher than that of any earlier lease; 0 if the entry is free */
	uint64_t deadline; /* the loader moves it on for as long as it runs */
	uint64_t series;   /* unless 0, a lease replaces the earlier ones of its series */
	uint32_t flags;
	uint32_t probes; /* a bit for each enum probe that the loader listens to */
	/* When the current window began. The slowest calls start afresh from then. */
	uint64_t window_cycles;
	uint64_t long_call_cycles; /* see struct long_calls; 0: keep none */
	uint64_t slow_rule_count;
	struct arena_slow_rule slow_rules[ARENA_SLOW_RULES];
	/*
	 * A loader that may not write to a process lists its PID here, as the process sees it. It
	 * then rings the family's bell, or raises a semaphore with a uprobe. The process copies the
	 * invitation for itself.
	 */
	struct invitation guest_invitation;
	uint32_t guests_used, guests[LEASE_GUESTS];
};

enum pool_kind {
	POOL_FOUNDER,  /* for the process that made the table; no child has it */
	POOL_CHILDREN, /* for all of its descendants */
	POOL_KINDS
};

/* See slots.h. An address of 0 means that there is no such pool. */
struct pool_shape {
	uint64_t address;
	uint32_t smallest_slots, usual_slots;
};

/* The addresses are the same in every process of the family. */
struct family_header {
	uint64_t magic; /* ARENA_MAGIC */
	uint32_t version;
	uint32_t clock; /* enum span_clock */
	uint32_t flags; /* enum arena_flag */
	uint8_t has_stubs, has_bell;
	uint16_t holds_lock; /* on LEASE_FAMILY_BYTE, for as long as any process maps the table */
	uint64_t founder_id;
	uint64_t semaphores_address, invitations_address, identity_address, stacks_address;
	uint64_t top_offset, long_calls_offset; /* as in struct arena_header; 0 if not fixed */
	struct pool_shape pools[POOL_KINDS];
};

struct lease_table {
	struct family_header header;
	uint64_t changes; /* rises, with release, after any change to a lease but a renewal */
	uint64_t last_serial;
	struct lease leases[LEASES];
	uint64_t detour_address; /* where a patched padding leads; 0 if there is no such code */
};

/*
 * The table's file ends in a block of stubs, one for each lease and probe. A stub is a function
 * that does nothing, and a loader puts its uprobes there and not in the program's own code.
 */
#define LEASE_TABLE_BYTES (6 * ARENA_BLOCK_BYTES)
#define LEASE_FILE_BYTES (LEASE_TABLE_BYTES + ARENA_BLOCK_BYTES)
/* Locks on single bytes of the file show who is alive. */
#define LEASE_FAMILY_BYTE 0
#define LEASE_HOLDER_BYTE(lease) (1 + (lease))
#define LEASE_PATCHERS_BYTE                                                  \
	LEASE_HOLDER_BYTE(LEASES) /* shared by the loaders that have patched \
				   */
#define STUB_BYTES 8U
#define STUB_OFFSET(lease, probe) (((uint64_t)(lease)*PROBE_KINDS + (probe)) * STUB_BYTES)

_Static_assert(sizeof(struct lease_table) <= LEASE_TABLE_BYTES, "the table fits its part");

/*
 * The word that idle threads test holds four 16-bit semaphores. The kernel counts in their low
 * bytes, and the high bytes are put to these uses.
 */
enum {
	WORD_BYTE_VERSION = 1, /* non-zero while a lease applies; each ring changes it */
	WORD_BYTE_EVENTS = 3,  /* a lease listens to enter and leave */
	WORD_BYTE_DOORBELL = 5,
	WORD_BYTE_SLOW = 7
};

/* The kernel takes a semaphore to be signed. */
#define WORD_VERSIONS 128U

/* It is in private memory that a fork clears. */
struct process_identity {
	uint64_t id; /* random; 0 in a child that was forked without handlers and has had no span */
	uint32_t pid; /* in its own PID namespace */
	uint32_t stacks_used;
	/*
	 * The gates of threads that count calls inline, by the word's version. A loader shuts them
	 * all, by storing 1, before it rings.
	 */
	uint64_t counting_gates[WORD_VERSIONS];
};

/* The distance between the stacks of open spans. */
#define THREAD_BYTES 65536UL

/* The start of each thread's private state, from which the loader finds its open spans. */
struct thread_identity {
	uint64_t process_id; /* 0 once the thread has exited */
	uint64_t frames_address, top_address;
	uint64_t newest_serial; /* these two are those of its arena, while it is active */
	uint32_t audience;
	uint32_t tid;
	uint64_t entered_cycles;  /* when it entered that arena */
	uint32_t inherited_depth; /* how many of its frames were opened by a parent process */
	uint32_t mixes_fibers;
};

#endif
