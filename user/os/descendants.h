/* SPDX-License-Identifier: MIT */
/* Lists a process's descendants, as /proc shows them at this moment. */
#ifndef SPANBPF_OS_DESCENDANTS_H
#define SPANBPF_OS_DESCENDANTS_H

#include <sys/types.h>

#define DESCENDANTS_MAX 4096

/* Returns how many it found. Parents come before their children. */
size_t descendants_list(pid_t ancestor, pid_t found[DESCENDANTS_MAX]);

#endif
