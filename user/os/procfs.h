/* SPDX-License-Identifier: MIT */
/* Reads the small files of /proc. */
#ifndef SPANBPF_OS_PROCFS_H
#define SPANBPF_OS_PROCFS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_RESIDENT_PAGES = 24,
	STAT_CODE_START = 26,
	STAT_STACK_START = 28,
	STAT_PENDING = 31,
	STAT_EXIT_STATUS = 52,
	STAT_FIELDS
};

/* The text ends in NUL, and is empty on failure. */
ssize_t procfs_read(int directory, const char *name, char *text, size_t size);
bool procfs_read_stat(int directory, const char *name, uint64_t fields[STAT_FIELDS]);
/* The id that a process or a thread sees for itself, which differs in a PID namespace. */
uint32_t procfs_own_id(pid_t id);

#endif
