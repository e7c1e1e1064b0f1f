/* SPDX-License-Identifier: MIT */
#include "os/process_threads.h"

#include "os/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The file holds the number, six arguments, the stack pointer and the program counter. */
struct thread_syscall process_thread_syscall(const struct process_handle *process, pid_t tid)
{
	char path[48], text[256], *rest;
	uint64_t words[8];
	long number;

	snprintf(path, sizeof(path), "task/%d/syscall", tid);
	procfs_read(process->directory, path, text, sizeof(text));
	number = strtol(text, &rest, 10);
	number = rest == text ? -1 : number;
	for (size_t index = 0; index < sizeof(words) / sizeof(*words); index++)
		words[index] = strtoull(rest, &rest, 16);
	return (struct thread_syscall){ number, words[0], words[6], words[7] };
}

void process_thread_name(pid_t tid, char name[PROCESS_THREAD_NAME_BYTES])
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/comm", tid);
	procfs_read(AT_FDCWD, path, name, PROCESS_THREAD_NAME_BYTES);
	name[strcspn(name, "\n")] = '\0';
}

bool process_thread_is_asleep(const struct process_handle *process, pid_t tid)
{
	uint64_t fields[STAT_FIELDS];
	char path[48];

	snprintf(path, sizeof(path), "task/%d/stat", tid);
	return procfs_read_stat(process->directory, path, fields) && fields[STAT_STATE] != 'R';
}

static void visit_thread(int threads, const char *entry, thread_visitor *visit, void *context)
{
	pid_t tid = (pid_t)strtol(entry, NULL, 10);
	char path[32], name[64];
	ssize_t length;

	snprintf(path, sizeof(path), "%d/comm", tid);
	length = procfs_read(threads, path, name, sizeof(name));
	if (length <= 0)
		return;
	name[length - 1] = '\0';
	visit(&(struct thread_facts){ tid, procfs_own_id(tid), name }, context);
}

void process_visit_threads(const struct process_handle *process, thread_visitor *visit,
			   void *context)
{
	int descriptor = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *threads = descriptor < 0 ? NULL : fdopendir(descriptor);
	struct dirent *entry;

	while (threads && (entry = readdir(threads)))
		if (entry->d_name[0] != '.')
			visit_thread(descriptor, entry->d_name, visit, context);
	if (threads)
		closedir(threads);
	else if (descriptor >= 0)
		close(descriptor);
}

bool process_thread_queued_nanos(pid_t tid, uint64_t *nanos)
{
	char path[32], text[96], *rest;

	snprintf(path, sizeof(path), "/proc/%d/schedstat", tid);
	if (procfs_read(AT_FDCWD, path, text, sizeof(text)) <= 0)
		return false;
	strtoull(text, &rest, 10);
	*nanos = strtoull(rest, NULL, 10);
	return true;
}
