/* SPDX-License-Identifier: MIT */
/* The names of system calls, as the C library knew them when this was built. */
#ifndef SPANBPF_COLLECT_COUNTERS_SYSCALL_NAMES_H
#define SPANBPF_COLLECT_COUNTERS_SYSCALL_NAMES_H

#include "collect/counters/accumulator.h"

/*
 * `code` is the system call's number plus 1, as in BPF, or an enum kernel_work. An unknown one is
 * named like "syscall_451".
 */
void syscall_name(uint32_t code, char name[SYSCALL_NAME_BYTES]);
/* Moves `*path` down to the leaf for that system call, unless the path or the code is 0. */
int syscall_descend(struct accumulator *accumulator, uint32_t *path, uint32_t code,
		    struct error *error);

#endif
