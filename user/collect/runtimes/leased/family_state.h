/* SPDX-License-Identifier: MIT */
/* The loader's state for one family. Only this folder looks inside it. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_FAMILY_STATE_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_FAMILY_STATE_H

#include "base/key_table.h"
#include "collect/arena/idle_stacks.h"
#include "collect/pools/pool.h"
#include "collect/runtimes/common/tree_upkeep.h"
#include "collect/runtimes/leased/lease.h"
#include "collect/tracee/snapshot.h"
#include "os/process_threads.h"

/* A process that the loader has invited. Those that inherit an invitation are not listed. */
struct invitee {
	struct invitee *next;
	pid_t pid;
	uint32_t own_pid;	  /* as it sees it */
	uint64_t id;		  /* 0 until its first arena, if its memory cannot be read */
	struct tracee *tracee;	  /* NULL if the session keeps none for it */
	struct probe_links links; /* on its USDT probes, in a family that has no stubs */
	/* The loader may not write to a guest. It rings the bell, or else this raises a semaphore.
	 */
	struct probe_links waking_link;
	bool is_guest, has_answered;
	bool is_invited, has_ended;
	uint64_t alive_cycles;
	/* Its threads as of the invitation, as shards, which is the form that idle_stacks.c reads.
	 */
	struct capture threads;
	uint64_t *stale_nodes; /* for each, the innermost node that it has in an earlier arena */
	size_t stale_capacity, asleep;
	bool needs_reading;
	struct idle_stacks idle;
};

struct thread_name {
	uint32_t path; /* 0 until it is needed */
	char text[PROCESS_THREAD_NAME_BYTES];
};

struct leased_family {
	struct leased_family *next;
	struct session_context *context;
	const struct runtime_plan *plan;
	struct family_file file;
	struct held_lease lease;
	struct probe_links links; /* on the stubs */
	struct pool pools[POOL_KINDS];
	struct invitee *invitees;
	bool follows_forks, founder_has_ended;
	bool has_lapsed;
	uint64_t blind_since_cycles; /* see struct slot_reading */
	bool shares_pids;	     /* its PIDs are the loader's */
	/* The first process. The spans that it has inherited are shown, since its parent is not. */
	uint64_t first_id;
	/* These name the functions of hooks: the first process, and the last child that had to. */
	struct tracee *first_tracee, *borrowed_tracee;
	struct ledger *unchecked; /* for the processes whose calls reach no BPF program */
	KEYED_ARRAY(struct thread_name) thread_names; /* by process and thread */
};

static inline enum span_clock family_clock(const struct leased_family *family)
{
	return family->file.header.clock;
}

static inline double family_cycles_per_nano(const struct leased_family *family)
{
	return family->context->timebase.cycles_per_nano[family_clock(family)];
}

#endif
