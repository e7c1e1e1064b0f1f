/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/leased_family.h"

#include "collect/arena/shared_file.h"
#include "os/procfs.h"

#include <stdlib.h>

static int link_stubs(struct leased_family *family, struct error *error)
{
	struct probe_target target = { .file = family->file.table };

	for (int probe = 0; probe < PROBE_KINDS; probe++)
		target.offsets.code[probe] =
			LEASE_TABLE_BYTES + STUB_OFFSET(family->lease.reader.index, probe);
	return probe_links_attach(&family->links, &family->plan->programs, &target, error);
}

/* Without stubs, a child has no links, which costs it only its kernelCount if nothing else listens.
 */
static bool can_follow_forks(const struct leased_family *family)
{
	const struct family_header *header = &family->file.header;

	return family->context->options->follow_forks && header->holds_lock &&
	       family->file.pools[POOL_CHILDREN] >= 0 &&
	       (header->has_stubs ||
		!(probe_programs_mask(&family->plan->programs) & ~(1U << PROBE_COUNT)));
}

static int open_pool(struct leased_family *family, enum pool_kind kind, struct error *error)
{
	family->pools[kind].reads_journals = lease_asks_for_journals(&family->lease);
	return pool_open(&family->pools[kind], &family->lease.reader,
			 &family->file.header.pools[kind], family->file.pools[kind], error);
}

static int start(struct leased_family *family, struct error *error)
{
	struct member_identity first =
		family_read_identity(&family->file.header, tracee_process(family->first_tracee));

	family->first_id = first.id;
	family->shares_pids = (pid_t)procfs_own_id(tracee_pid(family->first_tracee)) ==
			      tracee_pid(family->first_tracee);
	family->follows_forks = can_follow_forks(family);
	family->unchecked = ledger_new(false, error);
	if (!family->unchecked ||
	    lease_take(&family->lease, &family->file, family->context,
		       probe_programs_mask(&family->plan->programs), family->follows_forks, error))
		return -1;
	for (int kind = 0; kind < POOL_KINDS; kind++)
		if (family->file.pools[kind] >= 0 && open_pool(family, kind, error))
			return -1;
	return family->file.header.has_stubs ? link_stubs(family, error) : 0;
}

struct leased_family *family_lease(struct session_context *context, const struct runtime_plan *plan,
				   struct tracee *tracee, struct error *error)
{
	struct leased_family *family = calloc(1, sizeof(*family));
	struct family_file *file = tracee_family(tracee);

	if (!family) {
		(void)error_no_memory(error);
		return NULL;
	}
	family->context = context;
	family->plan = plan;
	family->first_tracee = tracee_hold(tracee);
	family->file = *file;
	file->table = file->pools[POOL_FOUNDER] = file->pools[POOL_CHILDREN] = -1;
	if (start(family, error) == 0)
		return family;
	error_format_prefix(error, "process %d", tracee_pid(tracee));
	family_free_lease(family);
	return NULL;
}

void family_free_lease(struct leased_family *family)
{
	while (family->invitees)
		invitee_remove(family, family->invitees);
	invitees_set_bell(family);
	for (int kind = 0; kind < POOL_KINDS; kind++)
		pool_release(&family->pools[kind]);
	lease_release(&family->lease);
	probe_links_close(&family->links, family->context->closer);
	family_file_close(&family->file);
	tracee_drop(family->first_tracee);
	tracee_drop(family->borrowed_tracee);
	ledger_free(family->unchecked);
	keyed_array_release(&family->thread_names);
	free(family);
}

/* The semaphores that these links raise do no harm, since the lease decides what is counted. */
static int link_usdt_probes(struct leased_family *family, struct invitee *invitee,
			    struct error *error)
{
	const struct runtime_file *file = tracee_runtime_file(invitee->tracee, error);
	const struct process_handle *process = tracee_process(invitee->tracee);
	struct error warning;

	if (!file)
		return -1;
	error_format(
		&warning,
		"%s may not run code from a memfd, so the calls of its children are missing from kernelCount; count is still exact",
		process->command);
	if (family->follows_forks)
		warnings_add(&family->context->warnings, &warning);
	if (family->follows_forks && invitee->tracee != family->first_tracee)
		return 0;
	return probe_links_attach(&invitee->links, &family->plan->programs,
				  &(struct probe_target){ file->descriptor, process->pid,
							  process->tid, file->offsets },
				  error);
}

/* The family may have been found through a child, which does not have the founder's pool. */
static int take_founders_pool(struct leased_family *family, struct family_file *file,
			      struct error *error)
{
	if (file->pools[POOL_FOUNDER] < 0 || family->file.pools[POOL_FOUNDER] >= 0 ||
	    memcmp(file->header.pools, family->file.header.pools, sizeof(file->header.pools)) != 0)
		return 0;
	family->file.pools[POOL_FOUNDER] = file->pools[POOL_FOUNDER];
	file->pools[POOL_FOUNDER] = -1;
	return open_pool(family, POOL_FOUNDER, error);
}

struct invitee *family_add_tracee(struct leased_family *family, struct tracee *tracee,
				  struct error *error)
{
	bool is_founder = !(tracee_runtime(tracee)->flags & ARENA_FORKED);
	struct invitee *invitee = take_founders_pool(family, tracee_family(tracee), error)
					  ? NULL
					  : invitee_add(family, tracee, error);

	family_file_close(tracee_family(tracee));
	if (!invitee)
		return NULL;
	invitee->tracee = tracee;
	if (is_founder && !invitee->id)
		invitee->id = family->file.header.founder_id;
	if (family->file.header.has_stubs || family->context->options->no_bpf ||
	    link_usdt_probes(family, invitee, error) == 0)
		return invitee;
	invitee_remove(family, invitee);
	return NULL;
}

int family_keep_on(struct leased_family *family, struct error *error)
{
	if (lease_take_lapse(&family->lease) &&
	    (accumulator_lose(family->plan->accumulator, LOSS_STALLED_LOADER, 1, error) ||
	     invitees_ring_again(family, error)))
		return -1;
	invitees_set_bell(family);
	for (struct pool *pool = family->pools; pool < family->pools + POOL_KINDS; pool++)
		for (size_t index = 0; family->context->options->sampled && index < pool->count;
		     index++)
			if (!pool->slots[index]->is_final &&
			    arena_tree_tend(&pool->slots[index]->tree, &pool->slots[index]->view,
					    family_clock(family), family->context, family->plan,
					    error))
				return -1;
	return 0;
}

bool family_goes_on(const struct leased_family *family)
{
	return family->invitees || (family->follows_forks &&
				    shared_file_is_locked(family->file.table, LEASE_FAMILY_BYTE));
}
