/* SPDX-License-Identifier: MIT */
/* Whether a process is what a target describes, by its executable, its name and its cgroup. */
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

/* Call it again from time to time: a deployment can change a link. */
void selector_set(struct selector *selector, const struct target_settings *target);
/* False for a target that is a PID. */
bool selector_matches(const struct selector *selector, const struct cgroups *cgroups, pid_t pid);

bool processes_share_exe(pid_t first, pid_t second);

#endif
