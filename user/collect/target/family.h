/* SPDX-License-Identifier: MIT */
/*
 * `attach --follow-forks`: brings a process's descendants into its session. BPF tells of each fork,
 * since /proc forgets whose child a daemon was as soon as its parent has exited.
 */
#ifndef SPANBPF_COLLECT_TARGET_FAMILY_H
#define SPANBPF_COLLECT_TARGET_FAMILY_H

#include "collect/session/session.h"

struct family;

/* Adds the descendants that it has already. */
struct family *family_new(struct session *session, pid_t root, struct error *error);
void family_free(struct family *family);

/* Adds those that have come since. 1 if any is profiled, or may be about to be; else 0, or -1. */
int family_tend(struct family *family, struct error *error);

#endif
