/* SPDX-License-Identifier: MIT */
/*
 * `attach --follow-forks`: brings a process's descendants into its session. BPF tells of each fork,
 * since /proc forgets whose child a daemon was as soon as its parent has exited.
 */
#ifndef SPANBPF_COLLECT_TARGET_FAMILY_H
#define SPANBPF_COLLECT_TARGET_FAMILY_H

#include "collect/session/session.h"

struct family;

/* Adds the descendants that the process already has. */
struct family *family_new(struct session *session, pid_t root, struct error *error);
void family_free(struct family *family);

/* Adds new descendants. Returns 1 if any is being profiled or soon may be, 0 if none is, or -1. */
int family_tend(struct family *family, struct error *error);

#endif
