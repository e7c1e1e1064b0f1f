/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_file.h"

#include "collect/arena/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ATTACHED_BYTE 0
#define EXACT_BYTE 1
#define SHARE_TRIES 1000
#define SHARE_WAIT_MICROS 2000

static int check_and_map(struct arena_file *arena, pid_t pid, struct error *error)
{
	struct arena_header header;
	void *memory;

	if (pread(arena->descriptor, &header, sizeof(header), 0) != sizeof(header) ||
	    header.magic != ARENA_MAGIC)
		return 0;
	/* The memory of the present version is a pool, which family_file.c opens. */
	if (header.version == ARENA_VERSION)
		return 0;
	if (!header.version || header.version > ARENA_VERSION_OF_PROCESS)
		return shared_file_refuse_version(pid, header.version, error);
	if (header.shrink > ARENA_SHRINK_MAX || header.clock >= SPAN_CLOCK_KINDS ||
	    !shared_file_is_sound(arena->descriptor, arena_layout(header.shrink).bytes))
		return shared_file_refuse_damage(pid, error);
	arena->top_offset = header.top_offset;
	arena->long_calls_offset = header.long_calls_offset;
	arena->clock = header.clock;
	arena->flags = header.flags;
	arena->semaphores_address = header.semaphores_address;
	arena->view.layout = arena_layout(header.shrink);
	memory = mmap(NULL, arena->view.layout.bytes, PROT_READ, MAP_SHARED, arena->descriptor, 0);
	if (memory == MAP_FAILED)
		return error_from_errno(error, "map the arena of process %d", pid);
	arena->view.memory = memory;
	arena->control = (struct arena_control *)((char *)memory + arena->view.layout.control);
	madvise(memory, arena->view.layout.bytes, MADV_DONTDUMP);
	arena->view.can_sample = header.version >= 2;
	if (mprotect(arena->control, ARENA_BLOCK_BYTES, PROT_READ | PROT_WRITE) != 0 ||
	    (arena->view.can_sample && mprotect((char *)memory + arena->view.layout.nodes,
						arena->view.layout.rows - arena->view.layout.nodes,
						PROT_READ | PROT_WRITE) != 0))
		return error_from_errno(error, "write the control block of process %d", pid);
	return 1;
}

int arena_file_open(struct arena_file *arena, const struct process_handle *process,
		    const struct mapping *mapping, struct error *error)
{
	int result;

	*arena = (struct arena_file){ .descriptor = -1 };
	if (!mapping->shared || !shared_file_is_at(mapping, ARENA_FILE_NAME))
		return 0;
	result = shared_file_open(process, mapping, &arena->descriptor, error);
	if (result <= 0)
		return result;
	arena->address = mapping->start;
	result = check_and_map(arena, process->pid, error);
	if (result <= 0)
		arena_file_close(arena);
	return result;
}

void arena_file_close(struct arena_file *arena)
{
	if (arena->view.memory)
		munmap((void *)arena->view.memory, arena->view.layout.bytes);
	if (arena->descriptor >= 0)
		close(arena->descriptor);
	*arena = (struct arena_file){ .descriptor = -1 };
}

void arena_file_update_residency(struct arena_file *arena)
{
	struct stat status;

	if (fstat(arena->descriptor, &status) == 0)
		arena->view.resident_bytes = (uint64_t)status.st_blocks * 512;
}

uint64_t arena_file_exit_cycles(const struct arena_file *arena)
{
	return SHARED_READ(((const struct arena_header *)arena->view.memory)->exit_cycles);
}

uint64_t arena_file_node_address(const struct arena_file *arena, uint64_t node)
{
	return node < arena->view.layout.node_capacity ? arena->address + arena->view.layout.nodes +
								 node * sizeof(struct arena_node)
						       : 0;
}

bool arena_file_node_at(const struct arena_file *arena, uint64_t address, size_t *node)
{
	*node = (address - arena->address - arena->view.layout.nodes) / sizeof(struct arena_node);
	return *node < arena->view.layout.node_capacity;
}

bool arena_file_try_alone(struct arena_file *arena)
{
	return shared_file_lock(arena->descriptor, F_WRLCK, ATTACHED_BYTE);
}

void arena_file_share(struct arena_file *arena)
{
	for (int attempt = 0;
	     attempt < SHARE_TRIES && !shared_file_lock(arena->descriptor, F_RDLCK, ATTACHED_BYTE);
	     attempt++)
		usleep(SHARE_WAIT_MICROS);
}

void arena_file_want_exact(struct arena_file *arena)
{
	shared_file_lock(arena->descriptor, F_RDLCK, EXACT_BYTE);
}

bool arena_file_other_wants_exact(const struct arena_file *arena)
{
	return shared_file_is_locked(arena->descriptor, EXACT_BYTE);
}
