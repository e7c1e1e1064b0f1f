/* SPDX-License-Identifier: MIT */
/*
 * --follow-forks: brings into a session the descendants that it does not count by itself. BPF tells
 * of each exec, and of each fork that no lease covers, since /proc forgets whose child a daemon was
 * as soon as its parent has exited.
 */
#ifndef SPANBPF_COLLECT_TARGET_FAMILY_H
#define SPANBPF_COLLECT_TARGET_FAMILY_H

#include "collect/session/session.h"

struct family;

/* With `forks_only`, a program that calls exec is no longer followed: it announces itself. */
struct family *family_new(struct session *session, bool forks_only, struct error *error);
void family_free(struct family *family);

/*
 * Follows a process that the caller attaches to itself. Call it again after each exec of that
 * process. The first call also adds the descendants that it already has, unless `forks_only`.
 */
int family_follow(struct family *family, pid_t pid, enum added added, struct error *error);
/* Adds new descendants. Once the root has ended, returns 1 if any is being profiled or soon may be,
 * and 0 if none is. Returns -1 on failure. */
int family_tend(struct family *family, bool root_has_ended, struct error *error);
/* Before the last window: counts as missed the processes that are still waiting to be added. */
int family_finish(struct family *family, struct error *error);

#endif
