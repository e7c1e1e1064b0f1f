/* SPDX-License-Identifier: MIT */
#include "collect/kernel/uprobes.h"

#include "base/array.h"
#include "collect/kernel/machine.h"
#include "collect/kernel/tracefs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_ENOTSUPP 524
#define CLOSERS_MAX 64

struct uprobe_group {
	int link;
	struct tracefs_event event; /* if the link is one of its perf events */
	pthread_t closer;
	bool is_closing;
};

/* The part of union bpf_attr that Debian's headers and libbpf are too old for. */
struct multi_link_attributes {
	uint32_t program, target, attach_type, flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, probe_flags, pid, unused;
};

static int link_many(int program, const char *path, pid_t pid, const uint64_t *offsets,
		     size_t count)
{
	struct multi_link_attributes attributes = { .program = (uint32_t)program,
						    .attach_type = ATTACH_UPROBE_MULTI,
						    .path = (uintptr_t)path,
						    .offsets = (uintptr_t)offsets,
						    .count = (uint32_t)count,
						    .pid = (uint32_t)pid };

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/*
 * The first kernels with multi-uprobe links probed only one thread of a process. Such a kernel is
 * known by how it treats a negative PID, which it looks up instead of refusing.
 */
bool uprobes_have_multi_links(void)
{
	int program = getenv("SPANBPF_NO_MULTI_UPROBES")
			      ? -1
			      : machine_load_trial(false, ATTACH_UPROBE_MULTI);
	uint64_t offset = 0;
	bool have = program >= 0 && link_many(program, "/", 0, &offset, 1) < 0 && errno == EBADF &&
		    link_many(program, "/", -1, &offset, 1) < 0 && errno == EINVAL;

	if (program >= 0)
		close(program);
	return have;
}

/* Returns 1 if the probes are attached, 0 if the kernel refused an instruction, or -1. */
static int try_group(struct uprobes *uprobes, const struct uprobe_target *target,
		     const uint64_t *offsets, size_t count, struct error *error)
{
	struct uprobe_group group = { 0 };
	char path[32];

	if (array_reserve(uprobes->groups, uprobes->capacity, uprobes->count + 1, error))
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", target->file);
	if (target->multi_program >= 0 && target->tid == target->pid)
		group.link = link_many(target->multi_program, path, target->pid, offsets, count);
	else if (tracefs_define(&group.event, path, offsets, count, error))
		return -1;
	else
		group.link = tracefs_open(&group.event, target->tid, target->program);
	if (group.link < 0) {
		int number = errno;

		tracefs_remove(&group.event);
		if (number == KERNEL_ENOTSUPP || number == EOPNOTSUPP || number == ENOEXEC)
			return 0;
		return error_set(
			error,
			"the kernel refused %zu uprobes (%s); allow bpf and perf_event_open in any seccomp filter or security module",
			count, strerror(number));
	}
	uprobes->groups[uprobes->count++] = group;
	return 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves the group each time */
int uprobes_add(struct uprobes *uprobes, const struct uprobe_target *target, uint64_t *offsets,
		size_t count, struct error *error)
{
	int result = count ? try_group(uprobes, target, offsets, count, error) : 1;

	if (result)
		return result < 0 ? -1 : 0;
	if (count == 1) {
		offsets[0] = 0;
		return 0;
	}
	if (uprobes_add(uprobes, target, offsets, count / 2, error))
		return -1;
	return uprobes_add(uprobes, target, offsets + count / 2, count - count / 2, error);
}

static void *close_group(void *context)
{
	struct uprobe_group *group = context;

	close(group->link);
	tracefs_remove(&group->event);
	return NULL;
}

/* Several threads can remove links at once, which is not so for perf events. */
void uprobes_release(struct uprobes *uprobes)
{
	for (size_t first = 0; first < uprobes->count; first += CLOSERS_MAX) {
		struct uprobe_group *start = uprobes->groups + first;
		struct uprobe_group *end = uprobes->groups + (uprobes->count - first < CLOSERS_MAX
								      ? uprobes->count
								      : first + CLOSERS_MAX);

		for (struct uprobe_group *group = start; group < end; group++) {
			group->is_closing =
				pthread_create(&group->closer, NULL, close_group, group) == 0;
			if (!group->is_closing)
				close_group(group);
		}
		for (struct uprobe_group *group = start; group < end; group++)
			if (group->is_closing)
				pthread_join(group->closer, NULL);
	}
	free(uprobes->groups);
	*uprobes = (struct uprobes){ 0 };
}

void uprobes_move(struct uprobes *to, struct uprobes *from)
{
	struct error ignored; /* without memory, they are released at once */

	if (array_reserve(to->groups, to->capacity, to->count + from->count, &ignored) == 0)
		while (from->count)
			to->groups[to->count++] = from->groups[--from->count];
	uprobes_release(from);
}
