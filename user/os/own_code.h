/* SPDX-License-Identifier: MIT */
/* The loader's own executable, in which it sets uprobes to measure what a trap costs. */
#ifndef SPANBPF_OS_OWN_CODE_H
#define SPANBPF_OS_OWN_CODE_H

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Returns a descriptor, or -1. */
int own_code_open(struct error *error);
/* Converts the address of one of the loader's own functions to an offset in its file. */
uint64_t own_code_offset(uintptr_t address);
/*
 * Starts this executable again under another name, with the socket for its only descriptor, 0.
 * Returns 0 or an errno. The new process has none of the loader's memory, and outlives Ctrl-C.
 */
int own_code_spawn(pid_t *pid, const char *name, const char *argument, int socket);

#endif
