/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEALED_NAME "/memfd:" ARENA_FILE_NAME " (deleted)"
/* The name of shared anonymous memory, which the program cannot shrink. */
#define ANONYMOUS_NAME "/dev/zero (deleted)"
#define SHARE_TRIES 1000
#define SHARE_WAIT_MICROS 2000

/* A file elsewhere can be given the same name, but not the same device. */
static bool is_kernel_shared_memory(int descriptor)
{
	int own = memfd_create("probe", MFD_CLOEXEC);
	struct stat status, own_status;
	bool same = own >= 0 && fstat(own, &own_status) == 0 && fstat(descriptor, &status) == 0 &&
		    own_status.st_dev == status.st_dev;

	if (own >= 0)
		close(own);
	return same;
}

/* If the file could shrink, reading the mapping could raise SIGBUS in the loader. */
static bool cannot_shrink(int descriptor)
{
	int seals = fcntl(descriptor, F_GET_SEALS);
	char link[32], name[sizeof(ANONYMOUS_NAME)];

	if (seals >= 0 && (seals & F_SEAL_SHRINK))
		return true;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
	return readlink(link, name, sizeof(name)) == sizeof(name) - 1 &&
	       memcmp(name, ANONYMOUS_NAME, sizeof(name) - 1) == 0 &&
	       is_kernel_shared_memory(descriptor);
}

static int check_and_map(struct arena_file *arena, pid_t pid, struct error *error)
{
	struct arena_header header;
	struct stat status;
	void *memory;

	if (pread(arena->descriptor, &header, sizeof(header), 0) != sizeof(header) ||
	    header.magic != ARENA_MAGIC)
		return 0;
	if (!header.version || header.version > ARENA_VERSION)
		return error_set(
			error,
			"process %d has runtime version %u, and this spanbpf reads up to %d; upgrade spanbpf",
			pid, header.version, ARENA_VERSION);
	if (header.shrink > ARENA_SHRINK_MAX || header.clock >= SPAN_CLOCK_KINDS ||
	    !cannot_shrink(arena->descriptor) || fstat(arena->descriptor, &status) != 0 ||
	    (uint64_t)status.st_size != arena_layout(header.shrink).bytes)
		return error_set(error, "the arena of process %d is damaged; restart the process",
				 pid);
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
	if (!mapping->shared || mapping->offset != 0 ||
	    (strcmp(mapping->name, SEALED_NAME) != 0 && strcmp(mapping->name, ANONYMOUS_NAME) != 0))
		return 0;
	arena->descriptor = process_open_mapping(process, mapping, O_RDWR);
	if (arena->descriptor < 0 && (errno == EPERM || errno == EACCES))
		return error_set(
			error,
			"no permission to open the arena of process %d; run as root, with sudo",
			process->pid);
	/* A mapping's name in map_files changes when it grows. The caller tries again. */
	if (arena->descriptor < 0)
		return errno == ENOENT || errno == ESRCH
			       ? 0
			       : error_from_errno(error, "open the arena of process %d",
						  process->pid);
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

static bool lock(struct arena_file *arena, short type)
{
	return fcntl(arena->descriptor, F_OFD_SETLK,
		     &(struct flock){ .l_type = type, .l_len = 1 }) == 0;
}

bool arena_file_try_alone(struct arena_file *arena)
{
	return lock(arena, F_WRLCK);
}

void arena_file_share(struct arena_file *arena)
{
	for (int attempt = 0; attempt < SHARE_TRIES && !lock(arena, F_RDLCK); attempt++)
		usleep(SHARE_WAIT_MICROS);
}

void arena_file_want_exact(struct arena_file *arena)
{
	fcntl(arena->descriptor, F_OFD_SETLK,
	      &(struct flock){ .l_type = F_RDLCK, .l_start = 1, .l_len = 1 });
}

bool arena_file_other_wants_exact(const struct arena_file *arena)
{
	struct flock probe = { .l_type = F_WRLCK, .l_start = 1, .l_len = 1 };

	return fcntl(arena->descriptor, F_OFD_GETLK, &probe) != 0 || probe.l_type != F_UNLCK;
}
