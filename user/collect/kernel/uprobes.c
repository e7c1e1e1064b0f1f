/* SPDX-License-Identifier: MIT */
#include "collect/kernel/uprobes.h"

#include "base/array.h"
#include "collect/kernel/tracefs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_ENOTSUPP 524

struct uprobe_group {
	int link;
	struct tracefs_event event; /* if the link is to one of its perf events */
};

/* The part of union bpf_attr that Debian's headers and libbpf are too old for. */
struct multi_link_attributes {
	uint32_t program, target, attach_type, flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, probe_flags, pid, unused;
};

int uprobes_link_many(int program, const char *path, pid_t pid, const uint64_t *offsets,
		      const uint64_t *semaphores, size_t count)
{
	struct multi_link_attributes attributes = { .program = (uint32_t)program,
						    .attach_type = ATTACH_UPROBE_MULTI,
						    .path = (uintptr_t)path,
						    .offsets = (uintptr_t)offsets,
						    .semaphores = (uintptr_t)semaphores,
						    .count = (uint32_t)count,
						    .pid = (uint32_t)pid };

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

int uprobes_load_trial(bool reads_kernel, int attach_type)
{
	/* bpf_probe_read_kernel(a word of the stack, 8, NULL); return 0; */
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	size_t first = reads_kernel ? 0 : ARRAY_LENGTH(code) - 2;
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = attach_type };

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code + first,
			     ARRAY_LENGTH(code) - first, &options);
}

/*
 * The first kernels with multi-uprobe links probed only one thread of a process. Such a kernel is
 * known by how it treats a negative PID, which it looks up instead of refusing.
 */
bool uprobes_have_multi_links(void)
{
	int program = getenv("SPANBPF_NO_MULTI_UPROBES")
			      ? -1
			      : uprobes_load_trial(false, ATTACH_UPROBE_MULTI);
	uint64_t offset = 0;
	bool have = program >= 0 && uprobes_link_many(program, "/", 0, &offset, NULL, 1) < 0 &&
		    errno == EBADF && uprobes_link_many(program, "/", -1, &offset, NULL, 1) < 0 &&
		    errno == EINVAL;

	if (program >= 0)
		close(program);
	return have;
}

/* Returns 1 if the probes are attached, 0 if the kernel refused an instruction, or -1. */
static int try_group(struct uprobes *uprobes, const struct uprobe_target *target,
		     const uint64_t *offsets, const uint64_t *semaphores, size_t count,
		     struct error *error)
{
	struct uprobe_group group = { 0 };
	char path[32];

	if (array_reserve(uprobes->groups, uprobes->capacity, uprobes->count + 1, error))
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", target->file);
	if (target->multi_program >= 0 && target->tid == target->pid && !target->is_inherited)
		group.link = uprobes_link_many(target->multi_program, path, target->pid, offsets,
					       semaphores, count);
	else if (tracefs_define(&group.event, path, offsets, semaphores, count, error))
		return -1;
	else
		group.link = tracefs_open(&group.event, target->pid, target->tid, target->program,
					  target->is_inherited);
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
		const uint64_t *semaphores, size_t count, struct error *error)
{
	int result = count ? try_group(uprobes, target, offsets, semaphores, count, error) : 1;

	if (result)
		return result < 0 ? -1 : 0;
	if (count == 1) {
		offsets[0] = 0;
		return 0;
	}
	if (uprobes_add(uprobes, target, offsets, semaphores, count / 2, error))
		return -1;
	return uprobes_add(uprobes, target, offsets + count / 2,
			   semaphores ? semaphores + count / 2 : NULL, count - count / 2, error);
}

static void close_group(void *item)
{
	struct uprobe_group *group = item;

	close(group->link);
	tracefs_remove(&group->event);
}

void uprobes_release_later(struct uprobes *uprobes, struct closer *closer)
{
	for (size_t index = 0; index < uprobes->count; index++)
		closer_add(closer, close_group, &uprobes->groups[index], sizeof(*uprobes->groups));
	free(uprobes->groups);
	*uprobes = (struct uprobes){ 0 };
}

void uprobes_release(struct uprobes *uprobes)
{
	struct error ignored; /* without a closer, they go one at a time */
	struct closer *closer = uprobes->count > 1 ? closer_new(&ignored) : NULL;

	uprobes_release_later(uprobes, closer);
	closer_free(closer);
}

void uprobes_move(struct uprobes *to, struct uprobes *from)
{
	struct error ignored; /* without memory, they are released at once */

	if (array_reserve(to->groups, to->capacity, to->count + from->count, &ignored) == 0)
		while (from->count)
			to->groups[to->count++] = from->groups[--from->count];
	uprobes_release(from);
}
