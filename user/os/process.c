/* SPDX-License-Identifier: MIT */
#include "os/process.h"

#include "base/now.h"
#include "os/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FLAG_EXITING 0x4
#define FLAG_KERNEL_THREAD 0x200000
#define SPARE_DESCRIPTORS 16
#define PIDFD_FACT_EXIT 8

static bool is_alive(int directory)
{
	uint64_t fields[STAT_FIELDS];

	return procfs_read_stat(directory, "stat", fields) &&
	       !(fields[STAT_FLAGS] & FLAG_EXITING) &&
	       !(fields[STAT_PENDING] & 1U << (SIGKILL - 1));
}

bool process_pidfd_has_ended(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

bool process_has_ended(const struct process_handle *process)
{
	return process_pidfd_has_ended(process->pidfd);
}

bool process_may_read_clock(const struct process_handle *process)
{
	char status[4096];

	procfs_read(process->directory, "status", status, sizeof(status));
	return !strstr(status, "\nSeccomp:\t1\n");
}

/* Reading an unmapped address is an error, whereas reading a program that is gone gives 0 bytes. */
bool process_has_memory(const struct process_handle *process)
{
	char byte;

	return pread(process->memory, &byte, 1, 0) != 0;
}

bool process_thread_is_alive(const struct process_handle *process)
{
	return is_alive(process->directory);
}

/* /proc/TID exists although /proc does not list it. Unlike /proc/PID/task/TID, it has map_files. */
static bool try_thread(struct process_handle *process, pid_t tid)
{
	char path[48];
	int directory;

	snprintf(path, sizeof(path), "/proc/%d", tid);
	directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return false;
	/* These checks come after the open, and prove that the TID has not been reused. */
	snprintf(path, sizeof(path), "task/%d", process->pid);
	if (!is_alive(directory) || faccessat(directory, path, F_OK, 0) != 0 ||
	    process_has_ended(process)) {
		close(directory);
		return false;
	}
	if (process->directory >= 0)
		close(process->directory);
	process->directory = directory;
	process->tid = tid;
	return true;
}

bool process_find_thread(struct process_handle *process)
{
	bool found = try_thread(process, process->pid);
	struct dirent *entry;
	char path[48];
	DIR *threads;

	snprintf(path, sizeof(path), "/proc/%d/task", process->pid);
	threads = found ? NULL : opendir(path);
	while (threads && !found && (entry = readdir(threads)))
		found = entry->d_name[0] != '.' &&
			try_thread(process, (pid_t)strtol(entry->d_name, NULL, 10));
	if (threads)
		closedir(threads);
	return found;
}

static int explain_no_pidfd(pid_t pid, struct error *error)
{
	char path[48], status[1024];
	const char *group;
	int number = errno;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	procfs_read(AT_FDCWD, path, status, sizeof(status));
	group = strstr(status, "\nTgid:");
	if (group && strtol(group + 6, NULL, 10) != pid)
		return error_set(error, "%d is a thread; give its process, -p %ld", pid,
				 strtol(group + 6, NULL, 10));
	errno = number;
	if (errno == ESRCH || errno == ENOENT || errno == EINVAL)
		return error_set(error,
				 "no process has PID %d; find the right one with `pgrep -a NAME`",
				 pid);
	return error_from_errno(error, "open process %d", pid);
}

static int open_program(struct process_handle *process, struct error *error)
{
	uint64_t fields[STAT_FIELDS];
	char path[48];
	ssize_t length;

	errno = 0;
	if (!process_find_thread(process))
		return errno == EMFILE || errno == ENFILE
			       ? error_from_errno(error, "look into process %d", process->pid)
			       : error_set(
					 error,
					 "process %d has exited; attach to one that is running, or use `spanbpf run`",
					 process->pid);
	if (procfs_read_stat(process->directory, "stat", fields) &&
	    (fields[STAT_FLAGS] & FLAG_KERNEL_THREAD))
		return error_set(error,
				 "%d is a kernel thread; give the PID of a program with spans",
				 process->pid);
	snprintf(path, sizeof(path), "task/%d/comm", process->pid);
	length = procfs_read(process->directory, path, process->command, sizeof(process->command));
	if (length > 0)
		process->command[length - 1] = '\0';
	process->memory = openat(process->directory, "mem", O_RDONLY | O_CLOEXEC);
	process->is_unreadable = process->memory < 0 && (errno == EACCES || errno == EPERM);
	if (process->is_unreadable)
		process->memory = openat(process->directory, "maps", O_RDONLY | O_CLOEXEC);
	if (process->memory < 0 && (errno == EACCES || errno == EPERM))
		return error_set(
			error,
			"no permission to look into process %d, which is another user's or has changed its user; run as root, with sudo, or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
			process->pid);
	return process->memory < 0 ? error_from_errno(error, "look into process %d", process->pid)
				   : 0;
}

/* Takes over the pidfd. If that is -1, errno says why. */
static int open_with_pidfd(struct process_handle *process, pid_t pid, int pidfd,
			   struct error *error)
{
	*process = (struct process_handle){
		.pid = pid, .pidfd = pidfd, .directory = -1, .memory = -1
	};
	if (pidfd < 0)
		return explain_no_pidfd(pid, error);
	if (open_program(process, error) == 0)
		return 0;
	process_close(process);
	return -1;
}

int process_open(struct process_handle *process, pid_t pid, struct error *error)
{
	return open_with_pidfd(process, pid, (int)syscall(SYS_pidfd_open, pid, 0), error);
}

int process_open_id(struct process_handle *process, const struct process_id *id,
		    struct error *error)
{
	return open_with_pidfd(process, id->pid, fcntl(id->pidfd, F_DUPFD_CLOEXEC, 0), error);
}

int process_id_open(struct process_id *id, pid_t pid, struct error *error)
{
	struct process_handle process;
	int result = process_open(&process, pid, error);

	*id = (struct process_id){ pid, process.pidfd };
	process.pidfd = -1;
	process_close(&process);
	return result;
}

int process_id_pin(struct process_id *id, pid_t pid, struct error *error)
{
	*id = (struct process_id){ pid, (int)syscall(SYS_pidfd_open, pid, 0) };
	return id->pidfd < 0 ? explain_no_pidfd(pid, error) : 0;
}

void process_id_close(struct process_id *id)
{
	if (id->pidfd >= 0)
		close(id->pidfd);
	id->pidfd = -1;
}

void process_close(struct process_handle *process)
{
	int *descriptors[] = { &process->pidfd, &process->directory, &process->memory };

	for (size_t index = 0; index < sizeof(descriptors) / sizeof(descriptors[0]); index++) {
		if (*descriptors[index] >= 0)
			close(*descriptors[index]);
		*descriptors[index] = -1;
	}
}

double process_age_seconds(const struct process_id *id)
{
	uint64_t fields[STAT_FIELDS];
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/stat", id->pid);
	if (!procfs_read_stat(AT_FDCWD, path, fields) || process_pidfd_has_ended(id->pidfd))
		return 0;
	return (double)clock_nanos(CLOCK_BOOTTIME) / 1e9 -
	       (double)fields[STAT_START] / (double)sysconf(_SC_CLK_TCK);
}

ssize_t process_read(const struct process_handle *process, uint64_t address, void *buffer,
		     size_t bytes)
{
	return process->is_unreadable ? -1 : pread(process->memory, buffer, bytes, (off_t)address);
}

/* The old descriptor still reads only if no exec has come between the two opens. */
int process_open_for_writing(const struct process_handle *process)
{
	int memory = openat(process->directory, "mem", O_WRONLY | O_CLOEXEC);

	if (memory < 0 || process_has_memory(process))
		return memory;
	close(memory);
	errno = ESRCH;
	return -1;
}

pid_t process_parent_of(pid_t pid)
{
	uint64_t fields[STAT_FIELDS];
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return procfs_read_stat(AT_FDCWD, path, fields) ? (pid_t)fields[STAT_PARENT] : 0;
}

/* The part of the kernel's struct pidfd_info, of Linux 6.15, that Debian's headers are too old for.
 */
struct pidfd_facts {
	uint64_t mask;
	uint32_t others[13], exit_status;
};

uint32_t process_exit_status(const struct process_id *id)
{
	struct pidfd_facts facts = { .mask = PIDFD_FACT_EXIT };
	uint64_t fields[STAT_FIELDS];
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/stat", id->pid);
	if (procfs_read_stat(AT_FDCWD, path, fields) && fields[STAT_STATE] == 'Z')
		return (uint32_t)fields[STAT_EXIT_STATUS];
	return ioctl(id->pidfd, _IOWR(0xff, 11, struct pidfd_facts), &facts) == 0
		       ? facts.exit_status
		       : 0;
}

bool process_usage_of(pid_t pid, struct process_usage *usage)
{
	uint64_t fields[STAT_FIELDS];
	clockid_t clock;
	struct timespec used;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	if (!procfs_read_stat(AT_FDCWD, path, fields) || clock_getcpuclockid(pid, &clock) ||
	    clock_gettime(clock, &used))
		return false;
	*usage = (struct process_usage){ used.tv_sec * 1000000000LL + used.tv_nsec,
					 (int64_t)fields[STAT_RESIDENT_PAGES] *
						 sysconf(_SC_PAGESIZE),
					 (int64_t)fields[STAT_THREADS] };
	return true;
}

int process_check_spare_descriptors(pid_t pid, struct error *error)
{
	int spare[SPARE_DESCRIPTORS], count = 0, result;

	while (count < SPARE_DESCRIPTORS &&
	       (spare[count] = count ? fcntl(spare[0], F_DUPFD_CLOEXEC, 0)
				     : open("/", O_PATH | O_CLOEXEC)) >= 0)
		count++;
	result = count < SPARE_DESCRIPTORS ? error_from_errno(error, "take on process %d", pid) : 0;
	while (count)
		close(spare[--count]);
	return result;
}

void process_allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}
