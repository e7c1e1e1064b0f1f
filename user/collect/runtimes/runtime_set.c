/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/runtime_set.h"

#include "collect/runtimes/leased/journals.h"
#include "collect/runtimes/leased/leased_family.h"
#include "collect/runtimes/linked/linked_runtime.h"
#include "collect/tracee/copied_code.h"

#include <stdlib.h>

/* It has either a linked runtime, or a family and its entry there. */
struct attached_runtime {
	struct attached_runtime *next;
	struct tracee *tracee;
	struct linked_runtime *linked;
	struct leased_family *family;
	struct invitee *invitee;
};

static struct leased_family *find_family(const struct runtime_set *set, struct tracee *tracee)
{
	const struct family_file *file = tracee_family(tracee);
	struct leased_family *family = file ? set->families : NULL;

	while (family && family->file.inode != file->inode)
		family = family->next;
	return family;
}

static int check_clock(struct tracee *tracee, struct error *error)
{
	if (process_may_read_clock(tracee_process(tracee)))
		return 0;
	return error_set(
		error,
		"process %d is in seccomp's strict mode, where a clock read would kill it; give it a filter instead",
		tracee_pid(tracee));
}

/* A runtime with no stubs gets its uprobes in the program's own code. */
static int check_usdt_probes(const struct runtime_set *set, struct tracee *tracee,
			     struct error *error)
{
	if (set->context->options->no_bpf)
		return tracee_family(tracee)
			       ? 0
			       : error_set(
					 error,
					 "process %d has an older libspanbpf, which only a uprobe can turn on; link it with this one, or run as root without --no-bpf",
					 tracee_pid(tracee));
	if ((tracee_family(tracee) && tracee_family(tracee)->header.has_stubs) ||
	    (tracee_runtime(tracee)->flags & ARENA_FORKED))
		return 0;
	return copied_code_check(tracee, &(uint64_t){ 0 }, error);
}

static int join_family(struct runtime_set *set, struct attached_runtime *runtime,
		       struct error *error)
{
	runtime->family = find_family(set, runtime->tracee);
	if (!runtime->family) {
		runtime->family = family_lease(set->context, &set->plan, runtime->tracee, error);
		if (!runtime->family)
			return -1;
		runtime->family->next = set->families;
		set->families = runtime->family;
	}
	runtime->invitee = family_add_tracee(runtime->family, runtime->tracee, error);
	return runtime->invitee ? 0 : -1;
}

struct attached_runtime *runtime_set_attach(struct runtime_set *set, struct tracee *tracee,
					    struct error *error)
{
	struct attached_runtime *runtime;

	if (check_clock(tracee, error) || check_usdt_probes(set, tracee, error))
		return NULL;
	runtime = malloc(sizeof(*runtime));
	if (!runtime) {
		(void)error_no_memory(error);
		return NULL;
	}
	*runtime = (struct attached_runtime){ .next = set->first, .tracee = tracee };
	if (tracee_arena(tracee))
		runtime->linked = linked_runtime_attach(set->context, &set->plan, tracee, error);
	if (tracee_arena(tracee) ? runtime->linked != NULL : join_family(set, runtime, error) == 0)
		return set->first = runtime;
	free(runtime);
	return NULL;
}

int runtime_set_resume(struct runtime_set *set, const struct snapshot *baseline,
		       struct error *error)
{
	struct attached_runtime *runtime = set->first;

	while (runtime && runtime->tracee != baseline->newcomer)
		runtime = runtime->next;
	if (runtime && runtime->linked)
		linked_runtime_resume(runtime->linked);
	if (!runtime || runtime->linked)
		return 0;
	return invitee_invite(runtime->family, runtime->invitee, runtime->tracee,
			      baseline->now.cycles[family_clock(runtime->family)], error) < 0
		       ? -1
		       : 0;
}

bool runtime_set_has_invited(const struct runtime_set *set, struct tracee *tracee)
{
	const struct leased_family *family = find_family(set, tracee);

	return family && family->follows_forks &&
	       lease_has_invited(&family->lease, tracee_process(tracee));
}

int runtime_set_invite(struct runtime_set *set, struct tracee *tracee, struct error *error)
{
	struct leased_family *family = find_family(set, tracee);
	struct invitee *invitee;
	int result;

	if (!family || !family->follows_forks || tracee_family(tracee)->pools[POOL_FOUNDER] >= 0)
		return 0;
	invitee = check_clock(tracee, error) ? NULL : invitee_add(family, tracee, error);
	if (!invitee)
		return -1;
	result = invitee_invite(family, invitee, tracee, span_clock_read(family_clock(family)),
				error);
	if (result <= 0)
		invitee_remove(family, invitee);
	return result;
}

void runtime_set_detach(struct runtime_set *set, struct attached_runtime *runtime)
{
	struct attached_runtime **link = &set->first;

	if (!runtime)
		return;
	while (*link != runtime)
		link = &(*link)->next;
	*link = runtime->next;
	if (runtime->linked)
		linked_runtime_detach(runtime->linked);
	else
		invitee_remove(runtime->family, runtime->invitee);
	free(runtime);
}

static void free_family(struct leased_family **link)
{
	struct leased_family *family = *link;

	*link = family->next;
	family_free_lease(family);
}

void runtime_set_release(struct runtime_set *set)
{
	while (set->families)
		free_family(&set->families);
}

int runtime_check(struct attached_runtime *runtime, struct error *error)
{
	return runtime && runtime->linked ? linked_runtime_check(runtime->linked, error) : 0;
}

bool runtime_covers_children(const struct attached_runtime *runtime)
{
	return runtime && runtime->family && runtime->family->follows_forks;
}

uint32_t runtime_path_at(const struct attached_runtime *runtime, uint64_t span_address)
{
	if (!runtime || !span_address)
		return 0;
	return runtime->linked ? linked_runtime_path_at(runtime->linked, span_address)
			       : family_path_at(runtime->family, runtime->invitee, span_address);
}

bool runtime_is_yet_to_see(const struct attached_runtime *runtime, uint64_t span_address)
{
	if (!runtime)
		return false;
	return runtime->linked
		       ? linked_runtime_is_yet_to_see(runtime->linked, span_address)
		       : family_is_yet_to_see(runtime->family, runtime->invitee, span_address);
}

uint64_t runtime_node_address(const struct attached_runtime *runtime, uint32_t slot_id,
			      uint64_t node)
{
	if (!runtime)
		return 0;
	return runtime->linked ? arena_file_node_address(tracee_arena(runtime->tracee), node)
			       : family_node_address(runtime->family, slot_id, node);
}

int runtime_set_tend(struct runtime_set *set, struct error *error)
{
	bool has_ended = false;

	for (struct leased_family **link = &set->families; *link;) {
		struct leased_family *family = *link;
		bool goes_on = family_goes_on(family);
		int found = family_keep_on(family, error) ? -1 : family_scan(family, error);

		if (found < 0)
			return -1;
		has_ended |= found;
		if (goes_on || family->pools[POOL_FOUNDER].count ||
		    family->pools[POOL_CHILDREN].count)
			link = &family->next;
		else
			free_family(link);
	}
	return has_ended;
}

int runtime_set_read_journals(void *set, struct journal_intake *intake, struct error *error)
{
	for (struct leased_family *family = ((struct runtime_set *)set)->families; family;
	     family = family->next)
		if (journals_read(family, intake, error))
			return -1;
	return 0;
}

int runtime_set_prepare(struct runtime_set *set, const struct snapshot *snapshot,
			struct error *error)
{
	for (struct leased_family *family = set->families;
	     family && !snapshot_is_baseline(snapshot); family = family->next)
		if (family_scan(family, error) < 0)
			return -1;
	return 0;
}

int runtime_set_capture(struct runtime_set *set, const struct snapshot *snapshot,
			struct error *error)
{
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (runtime->linked && snapshot_includes(snapshot, runtime->tracee) &&
		    runtime_tree_capture(runtime->linked, snapshot, error))
			return -1;
	for (struct leased_family *family = set->families;
	     family && !snapshot_is_baseline(snapshot); family = family->next)
		if (family_capture(family, snapshot, error))
			return -1;
	return 0;
}

int runtime_set_apply(struct runtime_set *set, const struct snapshot *snapshot, struct error *error)
{
	if (snapshot->kind == SNAPSHOT_ALL)
		ledger_begin_snapshot(set->plan.ledger);
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (runtime->linked && snapshot_includes(snapshot, runtime->tracee) &&
		    runtime_tree_apply(runtime->linked, snapshot, error))
			return -1;
	for (struct leased_family *family = set->families; family; family = family->next)
		if (family_apply(family, snapshot, error))
			return -1;
	return 0;
}

/* The kernel's events name nodes, and the patterns of watched paths must be matched against them.
 */
bool runtime_set_needs_snapshot(const struct runtime_set *set)
{
	const struct session_options *options = set->context->options;

	if (!set->context->watcher && !(options->sampled && options->watched.count))
		return false;
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (runtime->linked && !linked_runtime_is_current(runtime->linked))
			return true;
	for (const struct leased_family *family = set->families; family; family = family->next)
		if (!family_is_current(family))
			return true;
	return false;
}

void runtime_set_end_window(struct runtime_set *set)
{
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (runtime->linked)
			linked_runtime_end_window(runtime->linked);
	for (struct leased_family *family = set->families; family; family = family->next)
		lease_begin_window(&family->lease,
				   set->context->timebase.latest.cycles[family_clock(family)]);
}

bool runtime_set_pause(struct runtime_set *set)
{
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (runtime->linked && !runtime_probes_pause(runtime->linked))
			return false;
	for (struct leased_family *family = set->families; family; family = family->next)
		if (!lease_pause(&family->lease))
			return false;
	return !runtime_set_is_empty(set);
}

bool runtime_set_is_empty(const struct runtime_set *set)
{
	return !set->first && !set->families;
}
