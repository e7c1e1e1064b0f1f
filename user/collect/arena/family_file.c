/* SPDX-License-Identifier: MIT */
#include "collect/arena/family_file.h"

#include "collect/arena/shared_file.h"

#include <spanbpf/clock.h>

#include <unistd.h>

static int check_header(struct family_file *file, pid_t pid, struct error *error)
{
	struct family_header *header = &file->header;

	if (pread(file->table, header, sizeof(*header), 0) != sizeof(*header) ||
	    header->magic != ARENA_MAGIC)
		return 0;
	if (header->version != ARENA_VERSION)
		return shared_file_refuse_version(pid, header->version, error);
	for (int kind = 0; kind < POOL_KINDS; kind++)
		if (header->pools[kind].smallest_slots > POOL_SLOTS_MAX ||
		    header->pools[kind].usual_slots > POOL_SLOTS_MAX)
			return shared_file_refuse_damage(pid, error);
	return header->clock < SPAN_CLOCK_KINDS &&
			       shared_file_is_sound(file->table, LEASE_FILE_BYTES)
		       ? 1
		       : shared_file_refuse_damage(pid, error);
}

/* A child can write to its pool, and so could make that look like a table. */
static int open_table(struct family_file *file, const struct process_handle *process,
		      const struct mapping *mapping, struct error *error)
{
	int result;

	if (mapping->writable || mapping->end - mapping->start < LEASE_TABLE_BYTES ||
	    !shared_file_is_at(mapping, LEASE_FILE_NAME))
		return 0;
	result = shared_file_open(process, mapping, &file->table, error);
	if (result > 0)
		result = check_header(file, process->pid, error);
	if (result <= 0)
		family_file_close(file);
	file->inode = mapping->inode;
	return result;
}

static int open_pool(struct family_file *file, enum pool_kind kind,
		     const struct process_handle *process, const struct mapping *mapping,
		     struct error *error)
{
	const struct pool_shape *shape = &file->header.pools[kind];
	int result;

	if (mapping->start != shape->address || !shared_file_is_at(mapping, POOL_FILE_NAME))
		return 1;
	result = shared_file_open(process, mapping, &file->pools[kind], error);
	if (result > 0 &&
	    !shared_file_is_sound(file->pools[kind], pool_tier(shape, SLOT_TIERS).offset))
		return shared_file_refuse_damage(process->pid, error);
	return result;
}

int family_file_open(struct family_file *file, const struct process_handle *process,
		     const struct mapping_list *mappings, struct error *error)
{
	int result = 0;

	*file = FAMILY_FILE_NONE;
	for (size_t index = 0; !result && index < mappings->count; index++)
		result = open_table(file, process, &mappings->items[index], error);
	for (size_t index = 0; result > 0 && index < mappings->count * POOL_KINDS; index++)
		result = open_pool(file, index % POOL_KINDS, process,
				   &mappings->items[index / POOL_KINDS], error);
	/* A child with SPANBPF_CHILDREN=off has the table, but nowhere to count. */
	if (result > 0 && file->pools[POOL_FOUNDER] < 0 && file->pools[POOL_CHILDREN] < 0)
		result = 0;
	if (result <= 0)
		family_file_close(file);
	return result;
}

void family_file_close(struct family_file *file)
{
	int *descriptors[] = { &file->table, &file->pools[POOL_FOUNDER],
			       &file->pools[POOL_CHILDREN] };

	for (size_t index = 0; index < sizeof(descriptors) / sizeof(*descriptors); index++) {
		if (*descriptors[index] >= 0)
			close(*descriptors[index]);
		*descriptors[index] = -1;
	}
}

_Static_assert(offsetof(struct member_identity, stacks_used) ==
		       offsetof(struct process_identity, stacks_used),
	       "it is the start of a process_identity");

struct member_identity family_read_identity(const struct family_header *header,
					    const struct process_handle *process)
{
	struct member_identity identity;

	if (process_read(process, header->identity_address, &identity, sizeof(identity)) !=
		    sizeof(identity) ||
	    identity.stacks_used > ARENA_SHARDS)
		return (struct member_identity){ 0 };
	return identity;
}

bool family_read_thread(const struct family_header *header, const struct process_handle *process,
			uint64_t process_id, uint32_t stack, struct thread_identity *thread)
{
	return process_read(process, header->stacks_address + stack * THREAD_BYTES, thread,
			    sizeof(*thread)) == sizeof(*thread) &&
	       thread->process_id == process_id;
}
