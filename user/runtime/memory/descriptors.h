/* SPDX-License-Identifier: MIT */
/*
 * Root opens a process's shared memory through /proc/PID/map_files. Any other loader can only use
 * /proc/PID/fd, so a process that is not root's keeps a descriptor for each of its three files.
 */
#ifndef SPANBPF_RUNTIME_MEMORY_DESCRIPTORS_H
#define SPANBPF_RUNTIME_MEMORY_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>

/* Whether only a loader with this process's own privileges could open that mapping anyway. */
bool spanbpf_needs_no_descriptors(const void *mapping, size_t bytes);
/* The descriptor that is kept can be neither read nor written, and an exec closes it. */
void spanbpf_keep_descriptor(int file);

#endif
