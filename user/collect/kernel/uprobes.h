/* SPDX-License-Identifier: MIT */
/*
 * Attaches thousands of uprobes to one process. The kernel takes tens of milliseconds to remove a
 * uprobe, and removes one at a time. So the probes go into one multi-uprobe link if the kernel has
 * those, and otherwise into one event of tracefs.
 */
#ifndef SPANBPF_COLLECT_KERNEL_UPROBES_H
#define SPANBPF_COLLECT_KERNEL_UPROBES_H

#include "base/error.h"
#include "collect/kernel/closer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* enum bpf_attach_type has this only in newer headers. */
#define ATTACH_UPROBE_MULTI 48

/* Loads a trivial uprobe program. Returns its descriptor, or -1 with errno set. */
int uprobes_load_trial(bool reads_kernel, int attach_type);
bool uprobes_have_multi_links(void);
/* Makes one such link. A PID of 0 means every process. Returns a descriptor, or -1 with errno. */
int uprobes_link_many(int program, const char *path, pid_t pid, const uint64_t *offsets,
		      const uint64_t *semaphores, size_t count);

struct uprobe_target {
	pid_t pid, tid;	   /* the probes last as long as that thread */
	int file;	   /* a descriptor */
	int multi_program; /* negative if the kernel has no such links */
	int program;
	/* The process's later children get the probes too. See tracefs_can_be_inherited. */
	bool is_inherited;
};

/* Start with all zeros. */
struct uprobes {
	struct uprobe_group *groups;
	size_t count, capacity;
};

/*
 * Adds a group. Zeroes the offset of each probe that the kernel refused. `semaphores` may be NULL,
 * and has 0 for a probe with none.
 */
int uprobes_add(struct uprobes *uprobes, const struct uprobe_target *target, uint64_t *offsets,
		const uint64_t *semaphores, size_t count, struct error *error);
/*
 * Moves all of `from` into `to`. Uprobes that are released together wait for the kernel together.
 */
void uprobes_move(struct uprobes *to, struct uprobes *from);
void uprobes_release(struct uprobes *uprobes);
/* The same, without waiting for the kernel. */
void uprobes_release_later(struct uprobes *uprobes, struct closer *closer);

#endif
