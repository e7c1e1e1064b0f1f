/* SPDX-License-Identifier: MIT */
/* Opens and checks a file of memory that a runtime shares with loaders. */
#ifndef SPANBPF_COLLECT_ARENA_SHARED_FILE_H
#define SPANBPF_COLLECT_ARENA_SHARED_FILE_H

#include "base/error.h"
#include "os/process_mappings.h"

#include <stdbool.h>
#include <stdint.h>

/* Whether the mapping is the start of a memfd with that name, or of shared anonymous memory. */
bool shared_file_is_at(const struct mapping *mapping, const char *memfd_name);
/* Returns 1 if the file is now open for writing, 0 if the mapping has changed meanwhile, or -1. */
int shared_file_open(const struct process_handle *process, const struct mapping *mapping,
		     int *descriptor, struct error *error);
/* Whether the file has that size, and cannot shrink. Reading past its end would raise SIGBUS. */
bool shared_file_is_sound(int descriptor, uint64_t bytes);
/* Each of these fills the error, and returns -1. */
int shared_file_refuse_version(pid_t pid, uint32_t version, struct error *error);
int shared_file_refuse_damage(pid_t pid, struct error *error);

/* Takes F_RDLCK or F_WRLCK on one byte, if it can without waiting. Closing the file drops it. */
bool shared_file_lock(int descriptor, short type, uint32_t byte);
/* Whether anyone else holds a lock on that byte. */
bool shared_file_is_locked(int descriptor, uint32_t byte);

#endif
