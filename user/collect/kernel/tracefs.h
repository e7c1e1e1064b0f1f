/* SPDX-License-Identifier: MIT */
/* One uprobe event of tracefs that has many probes. It outlasts the loader unless it is removed. */
#ifndef SPANBPF_COLLECT_KERNEL_TRACEFS_H
#define SPANBPF_COLLECT_KERNEL_TRACEFS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* All zeros means no event. */
struct tracefs_event {
	int directory; /* of tracefs */
	char name[48];
};

/* Also removes the events that a killed loader left behind. */
int tracefs_define(struct tracefs_event *event, const char *path, const uint64_t *offsets,
		   size_t count, struct error *error);
/* Puts the probes in that thread's process. Returns a descriptor to close, or -1 and errno. */
int tracefs_open(const struct tracefs_event *event, pid_t tid, int program);
/* Call this after closing the descriptor. */
void tracefs_remove(struct tracefs_event *event);

#endif
