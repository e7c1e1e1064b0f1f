/* SPDX-License-Identifier: MIT */
/* One uprobe event of tracefs that has many probes. It outlasts the loader unless it is removed. */
#ifndef SPANBPF_COLLECT_KERNEL_TRACEFS_H
#define SPANBPF_COLLECT_KERNEL_TRACEFS_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* All zeros means no event. */
struct tracefs_event {
	int directory; /* of tracefs */
	char name[48];
	int *perf_events;
	size_t perf_event_count, perf_event_capacity;
};

bool tracefs_can_be_inherited(void);

/* Also removes the events that a killed loader left behind. */
int tracefs_define(struct tracefs_event *event, const char *path, const uint64_t *offsets,
		   const uint64_t *semaphores, size_t count, struct error *error);
/*
 * Puts the probes in that thread's process, and links the program to them with the PID as its
 * cookie. Returns a descriptor to close, or -1 and errno.
 */
int tracefs_open(struct tracefs_event *event, pid_t pid, pid_t tid, int program, bool is_inherited);
/* Call this after closing the descriptor. */
void tracefs_remove(struct tracefs_event *event);

#endif
