/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/naming.h"

#include "collect/arena/threads.h"

#include <stdio.h>

struct invitee *family_find_invitee(const struct leased_family *family, uint64_t process_id)
{
	struct invitee *invitee = family->invitees;

	while (invitee && invitee->id != process_id)
		invitee = invitee->next;
	return invitee;
}

/* Returns NULL if the process has gone, or is no longer of the family. */
static struct tracee *borrow_tracee(struct leased_family *family, pid_t pid)
{
	struct tracee *tracee = family->borrowed_tracee;
	struct process_id id;
	struct error ignored; /* the address is then shown as unknown */

	if (tracee && tracee_pid(tracee) == pid)
		return tracee;
	tracee = process_id_pin(&id, pid, &ignored) ? NULL
						    : tracee_open(&id, family->context, &ignored);
	process_id_close(&id);
	if (!tracee || !tracee_family(tracee) ||
	    tracee_family(tracee)->inode != family->file.inode ||
	    tracee_open_code(tracee, CODE_NAMED, &ignored)) {
		tracee_drop(tracee);
		return NULL;
	}
	family_file_close(tracee_family(tracee));
	tracee_drop(family->borrowed_tracee);
	return family->borrowed_tracee = tracee;
}

/* A child has its parent's code at the same addresses, but for what it has loaded since. */
static struct tracee *tracee_with(const struct function_naming *naming, uint64_t address)
{
	struct leased_family *family = naming->family;
	struct tracee *tracee = NULL;

	if (naming->pid != tracee_pid(family->first_tracee) &&
	    !modules_find(tracee_modules(family->first_tracee), address))
		tracee = borrow_tracee(family, naming->pid);
	return tracee ? tracee : family->first_tracee;
}

static bool name_function(void *context, uint64_t address, char *text, size_t size)
{
	const struct function_naming *naming = context;

	return arena_tree_name_function(naming->family->context, tracee_with(naming, address),
					address, text, size);
}

static const struct place *find_place(void *context, uint64_t address, struct error *error)
{
	struct tracee *tracee = tracee_with(context, address);

	tracee_expect_code(tracee, address);
	return tracee_place(tracee, tracee_locate(tracee, address), error);
}

struct function_namer family_namer(struct function_naming *naming)
{
	const struct session_context *context = naming->family->context;

	return (struct function_namer){
		name_function, naming,
		wants_allocation_stacks(context->options) && context->places ? find_place : NULL,
		context_is_hurried(context) &&
			!tracee_modules(naming->family->first_tracee)->unloaded_count
	};
}

struct thread_naming {
	struct leased_family *family;
	uint64_t process_id;
};

static void note_name(const struct thread_facts *thread, void *context)
{
	const struct thread_naming *naming = context;
	struct error ignored; /* the thread then has no name */
	struct thread_name *name =
		keyed_array_at(&naming->family->thread_names,
			       path_key(naming->process_id, thread->own_tid), &ignored);

	if (name)
		snprintf(name->text, sizeof(name->text), "%s", thread->name);
}

/* In another PID namespace, only a list of the process's threads leads from an id to a name. */
uint32_t family_thread_path(struct leased_family *family, uint64_t process_id, uint32_t tid,
			    struct error *error)
{
	const struct invitee *invitee = family_find_invitee(family, process_id);
	uint64_t key = path_key(process_id, tid);
	struct thread_name *name;

	if (!family->shares_pids && invitee && invitee->tracee &&
	    !key_table_find(&family->thread_names.by_key, key))
		process_visit_threads(tracee_process(invitee->tracee), note_name,
				      &(struct thread_naming){ family, process_id });
	name = keyed_array_at(&family->thread_names, key, error);
	if (!name || name->path)
		return name ? name->path : 0;
	if (family->shares_pids)
		process_thread_name((pid_t)tid, name->text);
	return name->path = thread_path_named(family->plan->accumulator, tid, name->text, error);
}
