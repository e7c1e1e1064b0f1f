/* SPDX-License-Identifier: MIT */
/* Invites the processes of a family to the loader's lease, and keeps the list of them. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_INVITEES_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_INVITEES_H

#include "collect/runtimes/leased/family_state.h"

/* Lists a tracee's process, without inviting it yet. Returns NULL on failure. */
struct invitee *invitee_add(struct leased_family *family, struct tracee *tracee,
			    struct error *error);
void invitee_remove(struct leased_family *family, struct invitee *invitee);
/* Turns the process's spans on. Returns 1, or -1, or 0 if that needs the session to keep a tracee.
 */
int invitee_invite(struct leased_family *family, struct invitee *invitee, struct tracee *tracee,
		   uint64_t since_cycles, struct error *error);
/* Keeps the bell ringing for as long as a guest may not have heard it. */
void invitees_set_bell(struct leased_family *family);
/* Returns the invitee that has taken a new arena, or NULL for a process that is not listed. */
struct invitee *invitees_note_arena(struct leased_family *family, const struct open_slot *slot);
/* Marks those that have ended. Returns true if there is one. */
bool invitees_find_ended(struct leased_family *family, uint64_t now_cycles);
/* After the lease has lapsed: rings again at every process that has its invitation. */
int invitees_ring_again(struct leased_family *family, struct error *error);

#endif
