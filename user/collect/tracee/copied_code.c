/* SPDX-License-Identifier: MIT */
#include "collect/tracee/copied_code.h"

#include <stdlib.h>
#include <string.h>

/* A program that is older than this has made its copy already, or is taken not to make one. */
#define STARTING_SECONDS 10

/* Libraries such as allocators and drivers remap memory too, but never the program's code. */
static bool is_of_the_system(const struct module *module)
{
	return !module->is_executable &&
	       (module->path[0] == '[' || strstr(module->path, "/libc.so") ||
		strncmp(module->path, "/lib", strlen("/lib")) == 0 ||
		strncmp(module->path, "/usr/lib", strlen("/usr/lib")) == 0);
}

/* A file that cannot be read gets no uprobes either, and has a warning of its own. */
static bool may_copy(struct modules *modules, const struct module *module)
{
	struct helper_answer answer;
	struct error ignored;

	if (strstr(module->path, "/libhugetlbfs") || strstr(module->path, "/liblppreload"))
		return true;
	if (is_of_the_system(module) ||
	    helper_read_table(&modules->helper, REQUEST_REMAPPING, module->file.descriptor, &answer,
			      &ignored))
		return false;
	free(answer.bytes);
	return answer.size;
}

int copied_code_check(struct tracee *tracee, uint64_t *checked_serial, struct error *error)
{
	const struct process_handle *process = tracee_process(tracee);
	struct modules *modules = tracee_modules(tracee);

	if (*checked_serial == modules->last_serial ||
	    process_age_seconds(&(struct process_id){ process->pid, process->pidfd }) >
		    STARTING_SECONDS)
		return 0;
	for (const struct module *module = modules->first; module; module = module->next)
		if (module->serial > *checked_serial && may_copy(modules, module))
			return error_set(
				error,
				"%.300s may copy its code to huge pages as it starts, and a uprobe in that copy would kill it; attach once it has run for %d s with that copying turned off, or mark spans with today's libspanbpf",
				module->path, STARTING_SECONDS);
	*checked_serial = modules->last_serial;
	return 0;
}
