/* SPDX-License-Identifier: MIT */
#include "collect/kernel/tracefs.h"

#include "base/array.h"
#include "base/now.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GROUP "spanbpf"

/* If tracefs is not mounted, a private mount that is attached nowhere works as well. */
static int open_tracefs(void)
{
	int directory = open("/sys/kernel/tracing", O_RDONLY | O_DIRECTORY | O_CLOEXEC), context;

	if (directory >= 0 && faccessat(directory, "uprobe_events", W_OK, 0) == 0)
		return directory;
	if (directory >= 0)
		close(directory);
	context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0)
		return -1;
	directory = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0
			    ? (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0)
			    : -1;
	close(context);
	return directory;
}

/*
 * A perf event only says whose probes these are, and the program runs even if it is disabled. That
 * spares each context switch some work.
 *
 * The scheduler may swap the perf events of a parent and its child, and a uprobe then dies with the
 * wrong one of the two. It leaves alone an inherited event whose samples would read its count,
 * which Linux allows since 6.12.
 */
static struct perf_event_attr attributes_for(uint32_t type, bool is_inherited)
{
	return (struct perf_event_attr){ .type = type,
					 .size = sizeof(struct perf_event_attr),
					 .disabled = true,
					 .inherit = is_inherited,
					 .sample_type = is_inherited
								? PERF_SAMPLE_READ | PERF_SAMPLE_TID
								: 0 };
}

bool tracefs_can_be_inherited(void)
{
	struct perf_event_attr attributes = attributes_for(PERF_TYPE_SOFTWARE, true);
	int trial = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	int directory = trial >= 0 && close(trial) == 0 ? open_tracefs() : -1;
	bool is_available = directory >= 0 && faccessat(directory, "uprobe_events", W_OK, 0) == 0;

	if (directory >= 0)
		close(directory);
	return is_available;
}

/* Never opens with O_TRUNC, which would remove the probes of every tool. */
static int open_definitions(int directory)
{
	return openat(directory, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
}

/* The kernel refuses to remove an event that is in use. */
static void remove_named(int directory, const char *name)
{
	int definitions = open_definitions(directory);

	if (definitions < 0)
		return;
	dprintf(definitions, "-:" GROUP "/%s\n", name);
	close(definitions);
}

static void remove_orphans(int directory)
{
	int descriptor = openat(directory, "events/" GROUP, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *events = descriptor < 0 ? NULL : fdopendir(descriptor);

	for (const struct dirent *entry; events && (entry = readdir(events));) {
		pid_t owner =
			entry->d_name[0] == 'p' ? (pid_t)strtol(entry->d_name + 1, NULL, 10) : 0;

		if (owner > 0 && kill(owner, 0) != 0 && errno == ESRCH)
			remove_named(directory, entry->d_name);
	}
	if (events)
		closedir(events);
}

int tracefs_define(struct tracefs_event *event, const char *path, const uint64_t *offsets,
		   const uint64_t *semaphores, size_t count, struct error *error)
{
	int definitions;
	size_t done = 0;

	event->directory = open_tracefs();
	if (event->directory < 0)
		return error_set(
			error,
			"--func and --usdt need multi-uprobe links or tracefs, and this kernel gives neither (%s); mount tracefs on /sys/kernel/tracing",
			strerror(errno));
	remove_orphans(event->directory);
	snprintf(event->name, sizeof(event->name), "p%d_%" PRId64, getpid(),
		 clock_nanos(CLOCK_MONOTONIC));
	definitions = open_definitions(event->directory);
	while (definitions >= 0 && done < count &&
	       dprintf(definitions, "p:" GROUP "/%s %s:0x%" PRIx64 "(0x%" PRIx64 ")\n", event->name,
		       path, offsets[done], semaphores ? semaphores[done] : 0) > 0)
		done++;
	if (done < count) {
		error_format_errno(error, "define uprobes in tracefs");
		tracefs_remove(event);
	}
	if (definitions >= 0)
		close(definitions);
	return done < count ? -1 : 0;
}

static int open_on_thread(struct tracefs_event *event, struct perf_event_attr *attributes,
			  pid_t tid)
{
	struct error ignored;
	int file;

	if (array_reserve(event->perf_events, event->perf_event_capacity,
			  event->perf_event_count + 1, &ignored)) {
		errno = ENOMEM;
		return -1;
	}
	file = (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (file >= 0)
		event->perf_events[event->perf_event_count++] = file;
	return file;
}

/* A child inherits only from the thread that forks it. A thread that has exited is no failure. */
static int open_inherited(struct tracefs_event *event, uint64_t id, pid_t pid)
{
	struct perf_event_attr attributes = attributes_for(PERF_TYPE_TRACEPOINT, true);
	char path[32];
	DIR *threads;
	int failure = 0;

	attributes.config = id;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	threads = opendir(path);
	for (const struct dirent *entry; threads && !failure && (entry = readdir(threads));) {
		pid_t other = (pid_t)strtol(entry->d_name, NULL, 10);

		if (other > 0 && open_on_thread(event, &attributes, other) < 0 && errno != ESRCH)
			failure = errno;
	}
	if (threads)
		closedir(threads);
	errno = failure;
	return failure ? -1 : 0;
}

/*
 * The program belongs to the event as a whole, so it is linked to only one of its perf events. That
 * one is not inherited, or the first child to exit would take the program away.
 */
int tracefs_open(struct tracefs_event *event, pid_t pid, pid_t tid, int program, bool is_inherited)
{
	struct perf_event_attr attributes = attributes_for(PERF_TYPE_TRACEPOINT, false);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = (uint64_t)pid);
	char path[96], text[24] = "";
	int file;

	snprintf(path, sizeof(path), "events/" GROUP "/%s/id", event->name);
	file = openat(event->directory, path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return -1;
	attributes.config = read(file, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
	close(file);
	file = open_on_thread(event, &attributes, tid);
	if (file < 0 || (is_inherited && open_inherited(event, attributes.config, pid)))
		return -1;
	file = bpf_link_create(program, file, BPF_PERF_EVENT, &options);
	return file < 0 ? -1 : file;
}

void tracefs_remove(struct tracefs_event *event)
{
	if (!event->name[0])
		return;
	while (event->perf_event_count)
		close(event->perf_events[--event->perf_event_count]);
	free(event->perf_events);
	remove_named(event->directory, event->name);
	close(event->directory);
	*event = (struct tracefs_event){ 0 };
}
