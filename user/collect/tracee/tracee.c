/* SPDX-License-Identifier: MIT */
#include "collect/tracee/tracee.h"

#include <stdlib.h>

struct tracee {
	struct session_context *context;
	struct process_handle process;
	struct mapping_list mappings; /* kept only from tracee_open to tracee_open_code */
	struct modules modules;
	struct arena_file arena;
	struct runtime_file runtime_file;
	uint64_t searched_serial; /* of the last module when a runtime was last looked for */
	bool follows_code, has_ended;
};

static bool has_runtime(const struct tracee *tracee)
{
	return tracee->arena.view.memory != NULL;
}

static int find_runtime_in(struct tracee *tracee, const struct mapping_list *mappings,
			   struct error *error)
{
	int found = 0;

	for (size_t index = 0; !found && index < mappings->count; index++)
		found = arena_file_open(&tracee->arena, &tracee->process, &mappings->items[index],
					error);
	if (found > 0)
		found = runtime_file_open(&tracee->runtime_file, &tracee->process, mappings,
					  tracee->arena.semaphores_address,
					  tracee->context->probe_cache, error);
	if (found <= 0)
		arena_file_close(&tracee->arena);
	return found;
}

struct tracee *tracee_open(const struct process_id *id, struct session_context *context,
			   struct error *error)
{
	struct tracee *tracee = calloc(1, sizeof(*tracee));

	if (!tracee) {
		(void)error_no_memory(error);
		return NULL;
	}
	tracee->context = context;
	tracee->arena.descriptor = tracee->runtime_file.descriptor = -1;
	modules_init(&tracee->modules, &context->warnings);
	if (process_open_id(&tracee->process, id, error) ||
	    mapping_list_require(&tracee->mappings, &tracee->process, error) ||
	    find_runtime_in(tracee, &tracee->mappings, error) < 0) {
		tracee_free(tracee);
		return NULL;
	}
	return tracee;
}

void tracee_free(struct tracee *tracee)
{
	if (!tracee)
		return;
	modules_release(&tracee->modules);
	mapping_list_release(&tracee->mappings);
	runtime_file_close(&tracee->runtime_file);
	arena_file_close(&tracee->arena);
	process_close(&tracee->process);
	free(tracee);
}

pid_t tracee_pid(const struct tracee *tracee)
{
	return tracee->process.pid;
}

const struct process_handle *tracee_process(const struct tracee *tracee)
{
	return &tracee->process;
}

struct arena_file *tracee_arena(struct tracee *tracee)
{
	return has_runtime(tracee) ? &tracee->arena : NULL;
}

const struct runtime_file *tracee_runtime_file(const struct tracee *tracee)
{
	return has_runtime(tracee) ? &tracee->runtime_file : NULL;
}

enum span_clock tracee_clock(const struct tracee *tracee)
{
	return tracee->arena.clock;
}

int tracee_open_code(struct tracee *tracee, bool follow, struct error *error)
{
	int added = modules_refresh(&tracee->modules, &tracee->process, &tracee->mappings, error);

	mapping_list_release(&tracee->mappings);
	tracee->searched_serial = tracee->modules.last_serial;
	tracee->follows_code = follow;
	return added < 0 ? -1 : 0;
}

struct modules *tracee_modules(struct tracee *tracee)
{
	return &tracee->modules;
}

static int refresh_modules(struct tracee *tracee, struct error *error)
{
	struct mapping_list mappings = { 0 };
	int result = mapping_list_read(&mappings, &tracee->process, error);

	if (result > 0)
		result = modules_refresh(&tracee->modules, &tracee->process, &mappings, error);
	mapping_list_release(&mappings);
	return result < 0 ? -1 : 0;
}

struct code_name tracee_name_function(struct tracee *tracee, uint64_t address)
{
	struct error ignored; /* the address is then shown as unknown */

	if (!modules_find(&tracee->modules, address))
		refresh_modules(tracee, &ignored);
	tracee->follows_code = true;
	return modules_name(&tracee->modules, address);
}

int tracee_refresh(struct tracee *tracee, struct error *error)
{
	struct process_handle *process = &tracee->process;

	/* Tables are needed in short spells, so their helper is not left to idle. */
	helper_stop(&tracee->modules.helper);
	tracee->has_ended |= process_has_ended(process) || !process_has_memory(process);
	if (tracee->has_ended ||
	    (!process_thread_is_alive(process) && !process_find_thread(process)))
		return 0;
	return tracee->follows_code && refresh_modules(tracee, error) ? -1 : 1;
}

bool tracee_has_ended(const struct tracee *tracee)
{
	return tracee->has_ended;
}

void tracee_note_ended(struct tracee *tracee)
{
	tracee->has_ended = true;
}

bool tracee_is_losing_thread(const struct tracee *tracee)
{
	return !process_thread_is_alive(&tracee->process);
}

bool tracee_may_have_new_runtime(const struct tracee *tracee)
{
	return !has_runtime(tracee) && !tracee->has_ended &&
	       tracee->searched_serial != tracee->modules.last_serial;
}

int tracee_find_runtime(struct tracee *tracee, struct error *error)
{
	struct mapping_list mappings = { 0 };
	int found = mapping_list_read(&mappings, &tracee->process, error);

	tracee->searched_serial = tracee->modules.last_serial;
	if (found > 0)
		found = find_runtime_in(tracee, &mappings, error);
	mapping_list_release(&mappings);
	return found;
}
