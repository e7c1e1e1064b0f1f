/* SPDX-License-Identifier: MIT */
/* One uprobe event of tracefs with many probes in it. It is the machine's until it is removed. */
#ifndef SPANBPF_COLLECT_KERNEL_TRACEFS_H
#define SPANBPF_COLLECT_KERNEL_TRACEFS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* All zeros is none. */
struct tracefs_event {
	int directory; /* of tracefs */
	char name[48];
};

/* Also removes those that a loader left when it was killed. */
int tracefs_define(struct tracefs_event *event, const char *path, const uint64_t *offsets,
		   size_t count, struct error *error);
/* Puts the probes in that thread's process. Returns a descriptor to close, or -1 and errno. */
int tracefs_open(const struct tracefs_event *event, pid_t tid, int program);
/* After the descriptor has been closed. */
void tracefs_remove(struct tracefs_event *event);

#endif
