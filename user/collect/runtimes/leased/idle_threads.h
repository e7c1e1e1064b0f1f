/* SPDX-License-Identifier: MIT */
/*
 * The threads of an invited process that have passed no site since, and so have no arena for this
 * loader. Their open spans are read from the process's private memory.
 */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_IDLE_THREADS_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_IDLE_THREADS_H

#include "collect/runtimes/leased/family_state.h"

/* Lists the threads of a process whose doorbell has just been rung, and reads their stacks. */
int idle_threads_start(struct leased_family *family, struct invitee *invitee,
		       const struct process_handle *process, uint64_t since_cycles,
		       struct error *error);
/* A new arena shows that its thread has woken, even if the process has died since. */
void idle_threads_note_arena(struct invitee *invitee, const struct open_slot *slot);
/* Times the open spans of the threads that are still idle, up to that moment. */
int idle_threads_apply(struct leased_family *family, struct invitee *invitee, uint64_t cycles,
		       struct error *error);
/* Returns false if the span address is not that of a thread from before the invitation. */
bool idle_threads_path_at(const struct invitee *invitee, uint64_t span_address, uint32_t *path);
void idle_threads_release(struct invitee *invitee);

#endif
