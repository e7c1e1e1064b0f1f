/* SPDX-License-Identifier: MIT */
#include "explain/tail/memory.h"

#include "profile/blame.h"

const struct memory_cause memory_causes[MEMORY_CAUSES] = {
	{ NAME_MINOR_FAULT, "minorFaults", "minor page faults" },
	{ NAME_MAJOR_FAULT, "majorFaults", "major page faults" },
	{ NAME_RECLAIM, "reclaim",
	  "memory reclaim, for want of free memory or at a cgroup's memory limit" },
};

const struct memory_cause *memory_cause_of(const char *syscall)
{
	for (int index = 0; index < MEMORY_CAUSES; index++)
		if (strcmp(syscall, memory_causes[index].work) == 0)
			return &memory_causes[index];
	return NULL;
}
