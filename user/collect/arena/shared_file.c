/* SPDX-License-Identifier: MIT */
#include "collect/arena/shared_file.h"

#include "os/mapped_file.h"

#include <spanbpf/arena.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The name of shared anonymous memory, which the program cannot shrink. */
#define ANONYMOUS_NAME "/dev/zero (deleted)"

bool shared_file_is_at(const struct mapping *mapping, const char *memfd_name)
{
	char name[64];

	if (mapping->offset || !strstr(mapping->name, " (deleted)"))
		return false;
	snprintf(name, sizeof(name), "/memfd:%s (deleted)", memfd_name);
	return strcmp(mapping->name, name) == 0 || strcmp(mapping->name, ANONYMOUS_NAME) == 0;
}

int shared_file_open(const struct process_handle *process, const struct mapping *mapping,
		     int *descriptor, struct error *error)
{
	*descriptor = process_open_mapping(process, mapping, O_RDWR);
	if (*descriptor >= 0)
		return 1;
	if (errno == EPERM || errno == EACCES)
		return error_set(
			error,
			"no permission to open the arena of process %d; run as root, with sudo, or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
			process->pid);
	if (errno == EBADF && strcmp(mapping->name, ANONYMOUS_NAME) == 0)
		return 0;
	if (errno == EBADF && process_has_memory(process))
		return error_set(
			error,
			"process %d keeps no descriptor for its arena, as it has closed them, has an older libspanbpf, or was told to keep none; start it with `spanbpf run`, or attach as root or with CAP_CHECKPOINT_RESTORE",
			process->pid);
	/* A mapping's name in map_files changes when it grows. The caller tries again. */
	return errno == ENOENT || errno == ESRCH || errno == EBADF
		       ? 0
		       : error_from_errno(error, "open the arena of process %d", process->pid);
}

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

bool shared_file_is_sound(int descriptor, uint64_t bytes)
{
	struct stat status;

	return cannot_shrink(descriptor) && fstat(descriptor, &status) == 0 &&
	       (uint64_t)status.st_size == bytes;
}

int shared_file_refuse_version(pid_t pid, uint32_t version, struct error *error)
{
	return error_set(
		error,
		"process %d has runtime version %u, and this spanbpf reads up to %d; upgrade spanbpf",
		pid, version, ARENA_VERSION);
}

int shared_file_refuse_damage(pid_t pid, struct error *error)
{
	return error_set(error, "the arena of process %d is damaged; restart the process", pid);
}

bool shared_file_lock(int descriptor, short type, uint32_t byte)
{
	return fcntl(descriptor, F_OFD_SETLK,
		     &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 }) == 0;
}

bool shared_file_is_locked(int descriptor, uint32_t byte)
{
	struct flock probe = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };

	return fcntl(descriptor, F_OFD_GETLK, &probe) != 0 || probe.l_type != F_UNLCK;
}
