/* SPDX-License-Identifier: MIT */
/* Which cgroups a process is in, and the limits that they set, under v1, v2 or both. */
#ifndef SPANBPF_OS_CGROUP_H
#define SPANBPF_OS_CGROUP_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum resource {
	RESOURCE_CPU,
	RESOURCE_MEMORY,
	RESOURCE_THREADS,
	RESOURCE_KINDS
};

/* The tightest limit of the process's cgroups and their ancestors, or else the machine's. */
struct limit {
	double amount;	/* CPUs, bytes or threads */
	uint64_t owner; /* the same for processes that share it */
};

struct cgroups;

/* `proc` is where procfs is. NULL on failure. */
struct cgroups *cgroups_new(const char *proc, struct error *error);
void cgroups_free(struct cgroups *cgroups);

/*
 * Returns true if the process is in that cgroup or below it. The cgroup is given as a directory, as
 * a path in the form of /proc/PID/cgroup, or as one name from such a path.
 */
bool cgroups_contain(const struct cgroups *cgroups, const char *cgroup, pid_t pid);
void cgroups_limits(const struct cgroups *cgroups, pid_t pid, struct limit limits[RESOURCE_KINDS]);

#endif
