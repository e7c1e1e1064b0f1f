/* SPDX-License-Identifier: MIT */
#include "collect/kernel/tracefs.h"

#include "base/now.h"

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
#include <sys/ioctl.h>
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
		   size_t count, struct error *error)
{
	int definitions;
	size_t done = 0;

	event->directory = open_tracefs();
	if (event->directory < 0)
		return error_set(
			error,
			"--func needs multi-uprobe links or tracefs, and this kernel gives neither (%s); mount tracefs on /sys/kernel/tracing",
			strerror(errno));
	remove_orphans(event->directory);
	snprintf(event->name, sizeof(event->name), "p%d_%" PRId64, getpid(),
		 clock_nanos(CLOCK_MONOTONIC));
	definitions = open_definitions(event->directory);
	while (definitions >= 0 && done < count &&
	       dprintf(definitions, "p:" GROUP "/%s %s:0x%" PRIx64 "\n", event->name, path,
		       offsets[done]) > 0)
		done++;
	if (done < count) {
		error_format_errno(error, "define uprobes in tracefs");
		tracefs_remove(event);
	}
	if (definitions >= 0)
		close(definitions);
	return done < count ? -1 : 0;
}

int tracefs_open(const struct tracefs_event *event, pid_t tid, int program)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .size = sizeof(attributes) };
	char path[96], text[24] = "";
	int file, number;

	snprintf(path, sizeof(path), "events/" GROUP "/%s/id", event->name);
	file = openat(event->directory, path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return -1;
	attributes.config = read(file, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
	close(file);
	file = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (file < 0 || ioctl(file, PERF_EVENT_IOC_SET_BPF, program) == 0)
		return file;
	number = errno;
	close(file);
	errno = number;
	return -1;
}

void tracefs_remove(struct tracefs_event *event)
{
	if (!event->name[0])
		return;
	remove_named(event->directory, event->name);
	close(event->directory);
	*event = (struct tracefs_event){ 0 };
}
