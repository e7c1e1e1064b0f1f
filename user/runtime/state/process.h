/* SPDX-License-Identifier: MIT */
/* The runtime's state for the whole process, and its clock. */
#ifndef SPANBPF_RUNTIME_STATE_PROCESS_H
#define SPANBPF_RUNTIME_STATE_PROCESS_H

#include <spanbpf.h>
#include <spanbpf/arena.h>
#include <spanbpf/clock.h>
#include <spanbpf/self_link.h>
#include <spanbpf/slots.h>

#include <pthread.h>

#if defined(__x86_64__)
#define PAGE_BYTES_MAX 4096
#else
#define PAGE_BYTES_MAX 65536
#endif

/* The dynamic names and labels that have been let in. memory/admission.c explains it. */
struct admissions {
	uint64_t since_cycles, newest_serial;
	uint32_t used, names, labels;
	struct admitted {
		uint64_t hash;
		uint16_t branches[2];
		uint32_t values; /* for a label's key, how many values it has */
	} entries[2 * ARENA_DYNAMIC_NAMES + 1];
};

/*
 * The struct fills whole pages, which the kernel zeroes in the child of any fork, whether or not
 * the fork handlers ran.
 */
struct process {
	uint64_t is_ready;     /* 1, or 0 until the runtime has noticed a fork */
	uint64_t top_bit_flip; /* see top_bit */
	bool is_starting;
	bool may_take_slots;
	enum pool_kind pool;
	uint64_t pause_ring_cycles; /* when a thread that had paused last rang the doorbell */
	uint64_t claims;	    /* how many slots it has taken */
	/* The nodes that live threads have made since the lease with this serial began. */
	uint64_t budget_serial;
	uint32_t live_nodes;
	struct process_identity identity;
	uint64_t stacks_taken[ARENA_SHARDS / 64];
	struct admissions admissions;
} __attribute__((aligned(PAGE_BYTES_MAX)));

/* The entry points of one copy of the runtime. */
struct entry_points {
	void (*enter)(struct spanbpf_site *site, uintptr_t mark);
	void (*enter_dynamic)(const char *name, uintptr_t mark);
	void (*leave)(uintptr_t mark);
	void (*enter_label)(const char *key, const char *value, uintptr_t mark);
	void (*id)(uint64_t id);
	void (*record)(struct spanbpf_site *site, uint64_t start);
	uint64_t (*now)(void);
	void (*enter_function)(struct spanbpf_site *site, uintptr_t stack_pointer);
	void (*leave_function)(uintptr_t function, uintptr_t stack_pointer);
};

/* These have their own table, because the elected copy may be older than they are. */
struct fiber_entry_points {
	void (*resume)(struct spanbpf_fiber *fiber, uintptr_t bytes);
	void (*suspend)(struct spanbpf_fiber *fiber, uintptr_t bytes);
};

enum opening {
	OPEN_WHOLE_IF_GUARDED,
	OPEN_WHOLE,
	OPEN_AS_NEEDED
};

enum stage {
	STAGE_NEW,
	STAGE_STARTING,
	STAGE_READY,
	STAGE_FAILED
};

struct runtime {
	enum stage stage;
	const struct entry_points *elected; /* another copy that does the work, or NULL */
	const struct fiber_entry_points *elected_fibers;
	const struct self_link *elected_self_link;
	enum span_clock clock;
	bool strict_overcommit, has_address_sanitizer;
	enum opening opening;
	uint32_t shrink; /* under RLIMIT_AS, each limit is halved this often */
	const struct lease_table *table;
	const char *stubs; /* or NULL */
	uint64_t detour_address;
	struct pool_shape pools[POOL_KINDS];
	bool keeps_descriptors, has_bell;
	bool pools_are_open; /* if not, most slots need an mprotect */
	struct invitation invitations[LEASES];
	struct lease *own_lease; /* stands in for entry LEASE_OWN, once the program has used it */
	uint32_t last_version;	 /* of the word */
	/* Copies of the identity's fields, which a child still has. */
	uint64_t id;
	uint32_t pid, stacks_used;
	uint64_t forks;
	char *threads;
	uint64_t thread_bytes; /* accessible so far */
	pthread_key_t exit_key;
	struct block_table *blocks;		     /* NULL unless libspanbpf_alloc is in use */
	const struct alloc_services *alloc_services; /* NULL unless that library has them */
	uint64_t cycles_per_milli;		     /* roughly */
	uint64_t trap_cycles_min, trap_cycles_max;   /* what a trap can plausibly cost */
};

#pragma GCC visibility push(hidden)
extern struct runtime spanbpf_runtime;
extern struct process spanbpf_process;
#pragma GCC visibility pop

static inline uint64_t pool_bytes(const struct pool_shape *shape)
{
	return shape->smallest_slots ? pool_tier(shape, SLOT_TIERS).offset : 0;
}

#ifdef SPANBPF_TEST_CLOCK
uint64_t spanbpf_test_clock(bool advance);
#define span_now(kind) ((void)(kind), spanbpf_test_clock(true))
#define stopwatch() spanbpf_test_clock(false)
#define span_now_after(reading) spanbpf_test_clock(true)
#else
/* Times spans. */
#define span_now(kind) span_clock_read(kind)
/* Times the runtime's own work. */
#define stopwatch() span_clock_read(spanbpf_runtime.clock)
/* One reading of the clock both stops the stopwatch and starts a span. */
#define span_now_after(reading) (reading)
#endif

#endif
