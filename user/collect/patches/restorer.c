/* SPDX-License-Identifier: MIT */
#include "collect/patches/restorer.h"

#include "base/array.h"
#include "code/patches/padding_switch.h"
#include "collect/arena/shared_file.h"
#include "os/descendants.h"
#include "os/descriptor_passing.h"
#include "os/own_code.h"

#include <spanbpf/leases.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOCK_TRIES 2000
#define PASSES_MAX 4
#define FINISH_MILLIS 10000
#define RESTORER "the process that takes patches out"

/* A descriptor of its own has locks of its own. Another restorer may be at work for a moment. */
static int open_locked(int table, struct error *error)
{
	char path[32];
	int own;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", table);
	own = open(path, O_RDWR | O_CLOEXEC);
	if (own < 0)
		return error_from_errno(error, "open its table of leases");
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		if (shared_file_lock(own, F_RDLCK, LEASE_PATCHERS_BYTE))
			return own;
		usleep(1000);
	}
	close(own);
	return error_set(error, "an earlier loader's patches are still being taken out; try again");
}

int restorer_start(int table, const struct process_handle *process, struct error *error)
{
	int lock = open_locked(table, error), sockets[2] = { -1, -1 }, number;
	struct stat executable = { 0 };
	pid_t pid = 0;

	if (lock < 0)
		return -1;
	fstatat(process->directory, "exe", &executable, 0);
	number = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets)
			 ? errno
			 : own_code_spawn(&pid, RESTORER_NAME, NULL, sockets[1]);
	close(sockets[1]);
	if (!number) {
		waitpid(pid, NULL, 0);
		if (send_with_descriptor(sockets[0],
					 &(struct iovec){ &executable, sizeof(executable) }, 1,
					 lock, 0) < 0)
			number = errno;
	}
	close(lock);
	if (!number)
		return sockets[0];
	close(sockets[0]);
	errno = number;
	return error_from_errno(error, "start " RESTORER);
}

int restorer_add_patches(int restorer, const struct padding_patch *patches, size_t count,
			 struct error *error)
{
	for (size_t index = 0; index < count; index++)
		if (TEMP_FAILURE_RETRY(send(restorer, &patches[index], sizeof(*patches),
					    MSG_NOSIGNAL)) != sizeof(*patches))
			return error_from_errno(error, "write to " RESTORER);
	return 0;
}

void restorer_finish(int restorer)
{
	shutdown(restorer, SHUT_WR);
	TEMP_FAILURE_RETRY(
		poll(&(struct pollfd){ .fd = restorer, .events = POLLIN }, 1, FINISH_MILLIS));
	close(restorer);
}

struct restoring {
	struct stat executable, table;
	struct padding_patch *patches;
	size_t count, capacity;
};

static bool maps_table(const struct restoring *restoring, const struct process_handle *process)
{
	struct mapping_list mappings = { 0 };
	struct error ignored;
	bool found = false;

	mapping_list_read(&mappings, process, &ignored);
	for (size_t index = 0; index < mappings.count; index++)
		found |= mappings.items[index].inode == restoring->table.st_ino &&
			 shared_file_is_at(&mappings.items[index], LEASE_FILE_NAME);
	mapping_list_release(&mappings);
	return found;
}

/* Returns whether the process is of the family, and had a patch. */
static bool restore(const struct restoring *restoring, pid_t pid)
{
	struct process_handle process;
	struct error ignored; /* there is nobody to tell */
	bool had_patch = false;
	struct stat file;
	char path[32];
	int memory;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (stat(path, &file) != 0 || file.st_dev != restoring->executable.st_dev ||
	    file.st_ino != restoring->executable.st_ino || process_open(&process, pid, &ignored))
		return false;
	memory = maps_table(restoring, &process) ? process_open_for_writing(&process) : -1;
	if (memory >= 0) {
		had_patch = padding_switch_off((struct program_memory){ process.memory, memory },
					       restoring->patches, restoring->count);
		close(memory);
	}
	process_close(&process);
	return had_patch;
}

/* A daemon is nobody's descendant, so this looks at every process. One may fork meanwhile. */
static void restore_family(const struct restoring *restoring)
{
	bool had_patch = true;

	for (int pass = 0; had_patch && pass < PASSES_MAX; pass++) {
		struct pid_list all = { 0 };
		struct error ignored;

		had_patch = false;
		processes_list(&all, &ignored);
		for (size_t index = 0; index < all.count; index++)
			had_patch |= restore(restoring, all.items[index]);
		free(all.items);
	}
}

/* It may outlive its loader, and so is nobody's child. A service manager sends it SIGTERM too. */
void restorer_serve(void)
{
	struct flock range = { .l_type = F_UNLCK, .l_start = LEASE_PATCHERS_BYTE, .l_len = 1 };
	struct restoring restoring = { 0 };
	struct error ignored;
	int lock = -1;

	signal(SIGTERM, SIG_IGN);
	if (fork() > 0 ||
	    !receive_whole(STDIN_FILENO, &restoring.executable, sizeof(restoring.executable),
			   &lock) ||
	    fstat(lock, &restoring.table) != 0)
		_exit(0);
	while (array_reserve(restoring.patches, restoring.capacity, restoring.count + 1,
			     &ignored) == 0 &&
	       receive_whole(STDIN_FILENO, &restoring.patches[restoring.count],
			     sizeof(*restoring.patches), &lock))
		restoring.count++;
	fcntl(lock, F_OFD_SETLK, &range);
	range.l_type = F_WRLCK;
	if (fcntl(lock, F_OFD_SETLK, &range) != 0) {
		close(STDIN_FILENO);
		fcntl(lock, F_OFD_SETLKW, &range);
	}
	restore_family(&restoring);
	_exit(0);
}
