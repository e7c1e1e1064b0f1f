/* SPDX-License-Identifier: MIT */
/* The loader's lease in one family's table. A thread renews it for as long as the loader runs. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_LEASE_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_LEASE_H

#include "collect/arena/family_file.h"
#include "collect/context.h"
#include "collect/pools/audience.h"

#include <pthread.h>

struct held_lease {
	struct held_lease *next; /* in the list that the renewing thread walks */
	const struct family_file *file;
	struct lease_table *table; /* NULL until it is mapped */
	struct lease *entry;	   /* NULL until it is held */
	struct pool_reader reader;
	struct invitation invitation;
	uint64_t length_cycles, deadline;
	bool has_lapsed;
};

/*
 * Takes a free entry of the table, and fills it from the session's options. `probes` has a bit for
 * each probe that will have a link. Start with all zeros, and call the release even on failure.
 */
int lease_take(struct held_lease *lease, const struct family_file *file,
	       const struct session_context *context, uint32_t probes, bool follows_forks,
	       struct error *error);
void lease_release(struct held_lease *lease);

/* Returns true if the lease has run out since the last call, so that programs have gone idle. */
bool lease_take_lapse(struct held_lease *lease);
void lease_begin_window(struct held_lease *lease, uint64_t cycles);
/* For --every-event: stops both counts. Returns false if another loader would be disturbed. */
bool lease_pause(struct held_lease *lease);
bool lease_asks_for_journals(const struct held_lease *lease);

bool lease_has_invited(const struct held_lease *lease, const struct process_handle *process);
/*
 * Invites a process, and rings its doorbell. Returns 1, or -1, or 0 if the loader may not write to
 * the process.
 */
int lease_invite(const struct held_lease *lease, const struct process_handle *process,
		 uint64_t since_cycles, struct error *error);
/* For such a process: lists it in the table. Only the bell or a semaphore makes it look there. */
int lease_add_guest(struct held_lease *lease, uint32_t own_pid, uint64_t since_cycles,
		    struct error *error);
void lease_remove_guest(struct held_lease *lease, uint32_t own_pid);

#endif
