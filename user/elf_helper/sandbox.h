/* SPDX-License-Identifier: MIT */
/* Takes every right from the helper, before it reads the first byte of a file. */
#ifndef SPANBPF_ELF_HELPER_SANDBOX_H
#define SPANBPF_ELF_HELPER_SANDBOX_H

#include <stdbool.h>

/*
 * Afterwards the process has no capabilities, is nobody if it was root, and can take only
 * `memory_mib` more. It can use the descriptors that it is given, but cannot open a file, make a
 * socket, send a signal or start a process. Returns false if any of that could not be done.
 */
bool sandbox_enter(long memory_mib);

#endif
