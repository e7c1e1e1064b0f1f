/* SPDX-License-Identifier: MIT */
#include "collect/patches/padded_programs.h"

#include "code/patches/padding_plan.h"
#include "code/patches/padding_switch.h"
#include "collect/arena/shared_file.h"
#include "collect/patches/refusals.h"
#include "collect/patches/restorer.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define BUILD_REMEDY "build it with " PADDING_FLAG " and link it with libspanbpf"

/* The processes of a family share the plan for each module that they have in common. */
struct padded_module {
	struct module_identity identity;
	uint64_t relay_address;
	uint8_t relay[PADDING_RELAY_BYTES];
	struct padding_patch *patches;
	size_t count;
};

struct padded_family {
	struct padded_family *next;
	uint64_t inode, detour;
	size_t users;
	int table, restorer;
	struct padded_module *modules;
	size_t module_count, module_capacity;
};

struct padded_programs {
	struct session_context *context;
	struct padded_family *families;
	bool *matched;
	bool has_patched;
	struct error failure; /* why the latest program got no patch */
};

struct padded_programs *padded_programs_new(struct session_context *context, struct error *error)
{
	struct padded_programs *programs = calloc(1, sizeof(*programs));
	bool *matched = calloc(context->options->probes.rule_count, sizeof(*matched));

	if (programs && matched) {
		*programs = (struct padded_programs){ .context = context, .matched = matched };
		return programs;
	}
	free(programs);
	free(matched);
	(void)error_no_memory(error);
	return NULL;
}

static void free_family(struct padded_programs *programs, struct padded_family *family)
{
	struct padded_family **link = &programs->families;

	while (*link != family)
		link = &(*link)->next;
	*link = family->next;
	restorer_finish(family->restorer);
	close(family->table);
	for (size_t index = 0; index < family->module_count; index++)
		free(family->modules[index].patches);
	free(family->modules);
	free(family);
}

void padded_programs_free(struct padded_programs *programs)
{
	if (!programs)
		return;
	while (programs->families)
		free_family(programs, programs->families);
	free(programs->matched);
	free(programs);
}

static int check_fitness(struct tracee *tracee, uint64_t *detour, struct error *error)
{
	const struct process_handle *process = tracee_process(tracee);
	const struct family_file *file = tracee_family(tracee);
	char status[8192];

	if (!tracee_runtime(tracee))
		return error_set(error,
				 "%s has no runtime to patch it with; " BUILD_REMEDY
				 ", or leave --patch out to use uprobes",
				 process->command);
	if (!file ||
	    pread(file->table, detour, sizeof(*detour),
		  offsetof(struct lease_table, detour_address)) != sizeof(*detour) ||
	    !*detour)
		return error_set(
			error,
			"the runtime in %s cannot take patches; link it with today's libspanbpf.so, or leave --patch out to use uprobes",
			process->command);
	procfs_read(process->directory, "status", status, sizeof(status));
	if (strstr(status, "x86_Thread_features:\tshstk"))
		return error_set(
			error,
			"%s has a shadow stack, which forbids patched calls; leave --patch out to use uprobes",
			process->command);
	return 0;
}

static struct padded_family *join_family(struct padded_programs *programs, struct tracee *tracee,
					 uint64_t detour, struct error *error)
{
	const struct family_file *file = tracee_family(tracee);
	struct padded_family *family = programs->families;

	while (family && family->inode != file->inode)
		family = family->next;
	if (family)
		return family;
	family = malloc(sizeof(*family));
	if (!family) {
		(void)error_no_memory(error);
		return NULL;
	}
	*family = (struct padded_family){ .next = programs->families,
					  .inode = file->inode,
					  .detour = detour,
					  .restorer = restorer_start(
						  file->table, tracee_process(tracee), error) };
	if (family->restorer < 0) {
		free(family);
		return NULL;
	}
	family->table = fcntl(file->table, F_DUPFD_CLOEXEC, 0);
	return programs->families = family;
}

static int keep_plan(struct padded_programs *programs, const struct padding_plan *plan,
		     struct padded_module *kept, struct error *error)
{
	struct refusals refusals = { 0 };

	*kept = (struct padded_module){ .identity = plan->module->identity,
					.relay_address = plan->relay_address,
					.patches =
						calloc(plan->count + 1, sizeof(*kept->patches)) };
	if (!kept->patches)
		return error_no_memory(error);
	memcpy(kept->relay, plan->relay, sizeof(kept->relay));
	for (const struct padded_function *function = plan->functions;
	     function < plan->functions + plan->count; function++) {
		struct key_table *bodies = &programs->context->patched_bodies;

		refusals_add(&refusals, function->symbol, function->refusal);
		if (function->refusal)
			continue;
		kept->patches[kept->count++] = function->patch;
		if (!key_table_find(bodies, padding_body(&function->patch)) &&
		    key_table_add(bodies, padding_body(&function->patch), 1, error))
			return -1;
	}
	if (refusals_describe(&refusals, plan->module, &programs->failure))
		warnings_add(&programs->context->warnings, &programs->failure);
	return 0;
}

static const struct padded_module *plan_module(struct padded_programs *programs,
					       struct padded_family *family,
					       struct modules *modules, struct module *module,
					       struct error *error)
{
	struct padding_plan plan = { .modules = modules,
				     .module = module,
				     .detour = family->detour };
	struct padded_module *kept;
	int result;

	for (kept = family->modules; kept < family->modules + family->module_count; kept++)
		if (module_identity_equals(kept->identity, module->identity))
			return kept;
	if (array_reserve(family->modules, family->module_capacity, family->module_count + 1,
			  error))
		return NULL;
	kept = &family->modules[family->module_count];
	*kept = (struct padded_module){ 0 };
	result = padding_plan_make(&plan, &programs->context->options->probes, programs->matched,
				   error) ||
		 keep_plan(programs, &plan, kept, error) ||
		 restorer_add_patches(family->restorer, kept->patches, kept->count, error);
	padding_plan_release(&plan);
	if (result)
		free(kept->patches);
	family->module_count += !result;
	return result ? NULL : kept;
}

static int patch_module(struct padded_programs *programs, const struct padded_module *plan,
			const struct module *module, const struct process_handle *process,
			struct error *error)
{
	struct program_memory memory = { process->memory, process_open_for_writing(process) };
	ssize_t switched = -1;

	if (memory.writing >= 0 &&
	    (!plan->relay_address || pwrite(memory.writing, plan->relay, sizeof(plan->relay),
					    (off_t)plan->relay_address) == sizeof(plan->relay)))
		switched = padding_switch_on(memory, plan->patches, plan->count);
	if (switched < 0)
		error_format(
			error,
			"cannot write to the code of process %d (%s); run as root, and on a kernel without proc_mem.force_override, or leave --patch out to use uprobes",
			process->pid, strerror(errno));
	if (memory.writing >= 0)
		close(memory.writing);
	programs->has_patched |= switched > 0;
	if (switched < 0 || (size_t)switched == plan->count)
		return switched < 0 ? -1 : 0;
	error_format(
		&programs->failure,
		"%zu of the functions in %.300s are left out, as their code has been changed; end the debugger or tracer that did so",
		plan->count - (size_t)switched, module->path);
	warnings_add(&programs->context->warnings, &programs->failure);
	return 0;
}

int padded_program_update(struct padded_programs *programs, struct padded_program *program,
			  struct tracee *tracee, struct error *error)
{
	struct modules *modules = tracee_modules(tracee);
	int has_functions = 0;

	for (struct module *module = modules->first; program->family && module;
	     module = module->next) {
		const struct padded_module *plan;

		if (module->is_unloaded)
			continue;
		plan = plan_module(programs, program->family, modules, module, error);
		/* A library that was closed and opened again since the last look seems the same. */
		if (plan && module->serial <= program->serial &&
		    !(plan->count &&
		      padding_is_untouched(tracee_process(tracee)->memory, plan->patches)))
			continue;
		if (!plan || (plan->count &&
			      patch_module(programs, plan, module, tracee_process(tracee), error)))
			return -1;
		has_functions |= plan->count != 0;
	}
	program->serial = modules->last_serial;
	return has_functions;
}

static int start(struct padded_programs *programs, struct padded_program *program,
		 struct tracee *tracee, struct error *error)
{
	uint64_t detour = 0;
	int has_functions;

	if (check_fitness(tracee, &detour, error))
		return -1;
	*program = (struct padded_program){ join_family(programs, tracee, detour, error), 0 };
	if (!program->family)
		return -1;
	program->family->users++;
	has_functions = padded_program_update(programs, program, tracee, error);
	if (has_functions < 0 ||
	    function_search_explain(&programs->context->options->probes, tracee_modules(tracee),
				    programs->matched, error))
		return -1;
	return has_functions
		       ? 0
		       : error_set(
				 error,
				 "none of the chosen functions of %s can be patched, as `spanbpf list -p` with the same options shows; " BUILD_REMEDY
				 ", or leave --patch out to use uprobes",
				 tracee_process(tracee)->command);
}

/* Under `run`, a program may be a mere wrapper. */
int padded_program_start(struct padded_programs *programs, struct padded_program *program,
			 struct tracee *tracee, enum arrival arrival, struct error *error)
{
	if (start(programs, program, tracee, error) == 0)
		return 0;
	programs->failure = *error;
	if (arrival != ARRIVAL_NAMED && arrival != ARRIVAL_ANNOUNCED)
		warnings_add(&programs->context->warnings, error);
	return arrival == ARRIVAL_NAMED ? -1 : 0;
}

void padded_program_stop(struct padded_program *program)
{
	if (program->family)
		program->family->users--;
}

void padded_programs_tend(struct padded_programs *programs)
{
	for (struct padded_family *family = programs->families, *next; family; family = next) {
		next = family->next;
		if (!family->users && !(programs->context->options->follow_forks &&
					shared_file_is_locked(family->table, LEASE_FAMILY_BYTE)))
			free_family(programs, family);
	}
}

int padded_programs_check_result(const struct padded_programs *programs, struct error *error)
{
	if (programs->has_patched)
		return 0;
	*error = programs->failure;
	return error->message[0] ? -1 : error_set(error, "nothing was patched; " BUILD_REMEDY);
}
