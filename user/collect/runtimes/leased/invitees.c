/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/invitees.h"

#include "collect/runtimes/leased/idle_threads.h"
#include "collect/runtimes/leased/naming.h"
#include "os/descendants.h"
#include "os/procfs.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

static struct invitee *add(struct leased_family *family, const struct process_handle *process,
			   struct error *error)
{
	struct invitee *invitee = malloc(sizeof(*invitee));

	if (!invitee) {
		(void)error_no_memory(error);
		return NULL;
	}
	*invitee = (struct invitee){ .next = family->invitees,
				     .pid = process->pid,
				     .own_pid = family->shares_pids ? (uint32_t)process->pid
								    : procfs_own_id(process->pid),
				     .id = family_read_identity(&family->file.header, process).id };
	return family->invitees = invitee;
}

struct invitee *invitee_add(struct leased_family *family, struct tracee *tracee,
			    struct error *error)
{
	const struct process_handle *process = tracee_process(tracee);
	uint64_t id = family_read_identity(&family->file.header, process).id;
	struct invitee *invitee = family->invitees;

	while (invitee &&
	       (invitee->pid != process->pid || invitee->tracee || (id && invitee->id != id)))
		invitee = invitee->next;
	return invitee ? invitee : add(family, process, error);
}

void invitee_remove(struct leased_family *family, struct invitee *invitee)
{
	struct closer *closer = invitee->tracee ? tracee_closer(invitee->tracee) : NULL;
	struct invitee **link = &family->invitees;

	while (*link != invitee)
		link = &(*link)->next;
	*link = invitee->next;
	if (invitee->is_guest)
		lease_remove_guest(&family->lease, invitee->own_pid);
	probe_links_close(&invitee->links, closer);
	probe_links_close(&invitee->waking_link, closer);
	idle_threads_release(invitee);
	free(invitee);
}

/* The uprobe is on spanbpf:slow, which no thread passes, and its semaphore is that of count. */
static int raise_semaphore(struct leased_family *family, struct invitee *invitee,
			   struct error *error)
{
	const struct runtime_file *file = tracee_runtime_file(invitee->tracee, error);
	const struct process_handle *process = tracee_process(invitee->tracee);
	const struct probe_programs *all = &family->plan->programs;
	enum probe any = all->on[PROBE_COUNT] ? PROBE_COUNT : PROBE_LEAVE;
	struct probe_programs programs = { { all->on[any] }, { all->multi[any] } };
	struct probe_target target = { .pid = process->pid, .tid = process->tid };

	if (!file)
		return -1;
	target.file = file->descriptor;
	/* Its second instruction, since a uprobe's semaphore must be the same for all its users. */
	target.offsets.code[0] = file->offsets.code[PROBE_SLOW] + PROBE_NOP_BYTES;
	target.offsets.semaphore[0] = file->offsets.semaphore[PROBE_COUNT];
	return probe_links_attach(&invitee->waking_link, &programs, &target, error);
}

void invitees_set_bell(struct leased_family *family)
{
	struct pool_head *head = family->pools[POOL_CHILDREN].head;
	uint64_t bit = 1ULL << family->lease.reader.index;
	bool is_wanted = false;

	if (!head || !family->file.header.has_bell)
		return;
	for (const struct invitee *invitee = family->invitees; invitee; invitee = invitee->next)
		is_wanted |= invitee->is_guest && !invitee->waking_link.probes &&
			     (!invitee->has_answered || family->has_lapsed);
	/* Release: a process that hears the bell finds itself among the guests. */
	if (is_wanted)
		__atomic_fetch_or(&head->bell, bit, __ATOMIC_RELEASE);
	else if (SHARED_READ(head->bell) & bit)
		__atomic_fetch_and(&head->bell, ~bit, __ATOMIC_RELEASE);
}

/* A uprobe is the surer way, since an older header does not listen to the bell. */
static int invite_as_guest(struct leased_family *family, struct invitee *invitee,
			   uint64_t since_cycles, struct error *error)
{
	bool uses_bpf = !family->context->options->no_bpf;

	if (uses_bpf && !invitee->tracee)
		return 0;
	if (!uses_bpf && !family->file.header.has_bell)
		return error_set(
			error,
			"no permission to write to process %d; run as root, or start it with `spanbpf run`",
			invitee->pid);
	if (lease_add_guest(&family->lease, invitee->own_pid, since_cycles, error))
		return -1;
	invitee->is_guest = true;
	if (uses_bpf && raise_semaphore(family, invitee, error))
		return -1;
	invitees_set_bell(family);
	return 1;
}

struct invitee *invitees_note_arena(struct leased_family *family, const struct open_slot *slot)
{
	struct invitee *invitee = family->invitees;

	while (invitee &&
	       (invitee->id ? invitee->id != slot->process_id : invitee->own_pid != slot->pid))
		invitee = invitee->next;
	if (!invitee)
		return NULL;
	invitee->id = slot->process_id;
	invitee->has_answered = true;
	if (!family->first_id && invitee->tracee == family->first_tracee)
		family->first_id = invitee->id;
	return invitee;
}

int invitee_invite(struct leased_family *family, struct invitee *invitee, struct tracee *tracee,
		   uint64_t since_cycles, struct error *error)
{
	const struct process_handle *process = tracee_process(tracee);
	int result;

	if (invitee->is_invited)
		return 1;
	result = lease_has_invited(&family->lease, process)
			 ? 1
			 : lease_invite(&family->lease, process, since_cycles, error);
	if (process->is_unreadable && !family->blind_since_cycles)
		family->blind_since_cycles = since_cycles;
	if (result == 0)
		result = invite_as_guest(family, invitee, since_cycles, error);
	if (result <= 0)
		return result;
	invitee->is_invited = true;
	invitee->alive_cycles = since_cycles;
	return idle_threads_start(family, invitee, process, since_cycles, error) ? -1 : 1;
}

bool invitees_find_ended(struct leased_family *family, uint64_t now_cycles)
{
	bool found = false;

	for (struct invitee *invitee = family->invitees; invitee; invitee = invitee->next) {
		invitee->has_ended |= invitee->tracee
					      ? tracee_has_ended(invitee->tracee)
					      : kill(invitee->pid, 0) != 0 && errno == ESRCH;
		if (!invitee->has_ended)
			invitee->alive_cycles = now_cycles;
		family->founder_has_ended |=
			invitee->has_ended && invitee->id == family->file.header.founder_id;
		found |= invitee->has_ended;
	}
	return found;
}

static int ring_again(struct leased_family *family, const struct process_handle *process,
		      struct error *error)
{
	uint64_t now = span_clock_read(family_clock(family));
	struct invitee *invitee =
		family_find_invitee(family, family_read_identity(&family->file.header, process).id);
	struct error ignored; /* the lapse has been reported, and the process may have ended */

	if (lease_invite(&family->lease, process, now, &ignored) <= 0)
		return 0;
	if (invitee ? idle_threads_apply(family, invitee, now, error)
		    : !(invitee = add(family, process, error)))
		return -1;
	invitee->is_invited = true;
	return idle_threads_start(family, invitee, process, now, error);
}

/* Orphans are nobody's descendants, so this looks at every process. */
int invitees_ring_again(struct leased_family *family, struct error *error)
{
	struct pid_list all = { 0 };
	int result = processes_list(&all, error);

	family->has_lapsed = true;
	if (family->blind_since_cycles)
		family->blind_since_cycles = span_clock_read(family_clock(family));
	for (size_t index = 0; result == 0 && index < all.count; index++) {
		struct process_handle process;
		struct error ignored;

		if (process_open(&process, all.items[index], &ignored) == 0 &&
		    lease_has_invited(&family->lease, &process))
			result = ring_again(family, &process, error);
		process_close(&process);
	}
	free(all.items);
	return result;
}
