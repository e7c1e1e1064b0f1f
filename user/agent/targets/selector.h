/* SPDX-License-Identifier: MIT */
/* Matches a process against a target, by its executable, its name and its cgroup. */
#ifndef SPANBPF_AGENT_TARGETS_SELECTOR_H
#define SPANBPF_AGENT_TARGETS_SELECTOR_H

#include "agent/settings/settings.h"
#include "os/cgroup.h"

#include <limits.h>

/* It points into the target's settings. */
struct selector {
	const char *exe, *process, *cgroup;
	char real_exe[PATH_MAX]; /* with links followed */
};

/* Call this again from time to time, because a deployment can point a link at a new executable. */
void selector_set(struct selector *selector, const struct target_settings *target);
/* False for a target that is a PID. */
bool selector_matches(const struct selector *selector, const struct cgroups *cgroups, pid_t pid);

bool processes_share_exe(pid_t first, pid_t second);

#endif
