/* SPDX-License-Identifier: MIT */
/* Lists processes, as /proc shows them at this moment. */
#ifndef SPANBPF_OS_DESCENDANTS_H
#define SPANBPF_OS_DESCENDANTS_H

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

/* Start with all zeros, and free `items`. */
struct pid_list {
	pid_t *items;
	size_t count, capacity;
};

/* Parents come before their children. */
int descendants_list(pid_t ancestor, struct pid_list *list, struct error *error);
int processes_list(struct pid_list *list, struct error *error);

#endif
