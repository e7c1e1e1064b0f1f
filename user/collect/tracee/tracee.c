/* SPDX-License-Identifier: MIT */
#include "collect/tracee/tracee.h"

#include "code/places/places.h"
#include "collect/arena/shared_file.h"

#include <stdlib.h>

struct tracee {
	struct session_context *context;
	struct process_handle process;
	struct mapping_list mappings; /* kept only from tracee_open to tracee_open_code */
	struct modules modules;
	struct jit_map *jit_map; /* NULL unless the session has places */
	struct arena_file arena;
	struct family_file family;
	struct runtime_facts facts; /* valid if `has_runtime` */
	size_t holders;
	struct runtime_file runtime_file;
	uint64_t searched_serial; /* of the last module when a runtime was last looked for */
	bool follows_code, has_ended, has_runtime;
};

static int find_arena(struct tracee *tracee, const struct mapping_list *mappings,
		      struct error *error)
{
	const struct arena_file *arena = &tracee->arena;
	int found = 0;

	for (size_t index = 0; !found && index < mappings->count; index++)
		found = arena_file_open(&tracee->arena, &tracee->process, &mappings->items[index],
					error);
	if (found > 0)
		found = runtime_file_open(&tracee->runtime_file, &tracee->process, mappings,
					  arena->semaphores_address, tracee->context->probe_cache,
					  error);
	if (found <= 0)
		arena_file_close(&tracee->arena);
	tracee->facts = (struct runtime_facts){ .clock = arena->clock,
						.flags = arena->flags,
						.semaphores_address = arena->semaphores_address,
						.top_offset = arena->top_offset,
						.long_calls_offset = arena->long_calls_offset };
	return found;
}

static int find_runtime_in(struct tracee *tracee, const struct mapping_list *mappings,
			   struct error *error)
{
	const struct family_header *header = &tracee->family.header;
	int found = family_file_open(&tracee->family, &tracee->process, mappings, error);
	bool is_child = tracee->family.pools[POOL_FOUNDER] < 0;

	tracee->facts =
		(struct runtime_facts){ .clock = header->clock,
					.flags = is_child ? (header->flags & ~ARENA_ANNOUNCED) |
								    ARENA_FORKED
							  : header->flags,
					.semaphores_address = header->semaphores_address,
					.top_offset = header->top_offset,
					.long_calls_offset = header->long_calls_offset };
	if (!found)
		found = find_arena(tracee, mappings, error);
	tracee->has_runtime = found > 0;
	return found;
}

static int start_jit_map(struct tracee *tracee, struct error *error)
{
	if (!tracee->context->places)
		return 0;
	tracee->jit_map = jit_map_new(&tracee->process, &tracee->modules.root,
				      &tracee->context->warnings, error);
	return tracee->jit_map ? 0 : -1;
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
	tracee->holders = 1;
	tracee->family = FAMILY_FILE_NONE;
	tracee->arena.descriptor = tracee->runtime_file.descriptor = -1;
	modules_init(&tracee->modules, &context->warnings);
	/* A probe or a patch must go where the file itself is mapped. */
	tracee->modules.finds_moved_code = context->places && !context->options->probes.rule_count;
	if (process_open_id(&tracee->process, id, error) || start_jit_map(tracee, error) ||
	    mapping_list_require(&tracee->mappings, &tracee->process, error) ||
	    mapping_list_check_width(&tracee->mappings, &tracee->process, error) ||
	    find_runtime_in(tracee, &tracee->mappings, error) < 0) {
		tracee_drop(tracee);
		return NULL;
	}
	return tracee;
}

struct tracee *tracee_hold(struct tracee *tracee)
{
	tracee->holders++;
	return tracee;
}

void tracee_drop(struct tracee *tracee)
{
	if (!tracee || --tracee->holders)
		return;
	family_file_close(&tracee->family);
	jit_map_free(tracee->jit_map);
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

const struct runtime_facts *tracee_runtime(const struct tracee *tracee)
{
	return tracee->has_runtime ? &tracee->facts : NULL;
}

struct arena_file *tracee_arena(struct tracee *tracee)
{
	return tracee->arena.view.memory ? &tracee->arena : NULL;
}

struct family_file *tracee_family(struct tracee *tracee)
{
	return tracee->has_runtime && !tracee_arena(tracee) ? &tracee->family : NULL;
}

struct runtime_file *tracee_runtime_file(struct tracee *tracee, struct error *error)
{
	struct mapping_list mappings = { 0 };
	int found = tracee->runtime_file.descriptor >= 0;

	if (!found)
		found = mapping_list_require(&mappings, &tracee->process, error)
				? -1
				: runtime_file_open(&tracee->runtime_file, &tracee->process,
						    &mappings, tracee->facts.semaphores_address,
						    tracee->context->probe_cache, error);
	mapping_list_release(&mappings);
	if (!found)
		shared_file_refuse_damage(tracee->process.pid, error);
	return found > 0 ? &tracee->runtime_file : NULL;
}

enum span_clock tracee_clock(const struct tracee *tracee)
{
	return tracee->facts.clock;
}

static int visit_shards(struct arena_file *arena, thread_stack_visitor *visit, void *context,
			struct error *error)
{
	struct capture capture = { 0 };
	int result;

	arena_file_update_residency(arena);
	result = capture_take_shards(&capture, &arena->view, error);
	for (size_t shard = 0; result == 0 && shard < capture.shard_count; shard++)
		if (capture.shards[shard].top_address)
			result = visit(capture.shards[shard].tid, capture.shards[shard].top_address,
				       context, error);
	capture_release(&capture);
	return result;
}

int tracee_visit_stacks(struct tracee *tracee, thread_stack_visitor *visit, void *context,
			struct error *error)
{
	const struct family_header *header = &tracee->family.header;
	struct member_identity identity;
	struct thread_identity thread;

	if (!tracee_family(tracee))
		return tracee_arena(tracee) ? visit_shards(&tracee->arena, visit, context, error)
					    : 0;
	identity = family_read_identity(header, &tracee->process);
	for (uint32_t stack = 0; stack < identity.stacks_used; stack++)
		if (family_read_thread(header, &tracee->process, identity.id, stack, &thread) &&
		    visit(thread.tid, thread.top_address, context, error))
			return -1;
	return 0;
}

int tracee_open_code(struct tracee *tracee, enum code_need need, struct error *error)
{
	int added = need == CODE_UNUSED ? 0
					: modules_refresh(&tracee->modules, &tracee->process,
							  &tracee->mappings, error);

	mapping_list_release(&tracee->mappings);
	tracee->searched_serial = tracee->modules.last_serial;
	tracee->follows_code = need == CODE_FOLLOWED;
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

void tracee_expect_code(struct tracee *tracee, uint64_t address)
{
	struct error ignored; /* the address is then shown as unknown */

	if (!modules_find(&tracee->modules, address))
		refresh_modules(tracee, &ignored);
	tracee->follows_code = true;
}

struct code_name tracee_name_function(struct tracee *tracee, uint64_t address)
{
	tracee_expect_code(tracee, address);
	return modules_name(&tracee->modules, address);
}

struct code_address tracee_locate(const struct tracee *tracee, uint64_t address)
{
	return (struct code_address){ modules_find(&tracee->modules, address), address };
}

const struct place *tracee_place(struct tracee *tracee, struct code_address code,
				 struct error *error)
{
	return places_in_process(tracee->context->places, &tracee->modules, code.module,
				 tracee->jit_map, code.address, error);
}

void tracee_expire_places(struct tracee *tracee)
{
	jit_map_expire(tracee->jit_map);
	places_trim(tracee->context->places);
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

struct closer *tracee_closer(const struct tracee *tracee)
{
	return tracee->context->is_closing || tracee_is_losing_thread(tracee)
		       ? tracee->context->closer
		       : NULL;
}

bool tracee_may_have_new_runtime(const struct tracee *tracee)
{
	return !tracee->has_runtime && !tracee->has_ended &&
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
