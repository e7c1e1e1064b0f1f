/* SPDX-License-Identifier: MIT */
/*
 * The input is each file of a process in /proc and of its cgroups, which hold names that it chose.
 */
#include "fuzz.h"
#include "os/cgroup.h"
#include "os/process_mappings.h"
#include "os/process_threads.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIRECTORY 1000000 /* no descriptor */

static char input_path[32];

/* These take the places of fopen and openat, so that no path in the input is ever opened. */
FILE *open_input(const char *path, const char *mode) __asm__("__wrap_fopen");
FILE *open_any(const char *path, const char *mode) __asm__("__real_fopen");
int open_input_at(int directory, const char *path, int flags, mode_t mode) __asm__("__wrap_openat");
int open_any_at(int directory, const char *path, int flags, mode_t mode) __asm__("__real_openat");

FILE *open_input(const char *path, const char *mode)
{
	return open_any(input_path[0] ? input_path : path, mode);
}

int open_input_at(int directory, const char *path, int flags, mode_t mode)
{
	return open_any_at(directory, input_path[0] ? input_path : path, flags, mode);
}

static void read_mappings(const struct process_handle *process)
{
	struct mapping_list mappings = { 0 };
	struct error error;

	mapping_list_read(&mappings, process, &error);
	for (size_t index = 0; index < mappings.count; index++)
		if (strchr(mappings.items[index].name, '\n'))
			abort();
	mapping_list_release(&mappings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct process_handle process = { .pid = 1, .directory = DIRECTORY };
	int file = file_holding(data, size);
	struct limit limits[RESOURCE_KINDS];
	struct cgroups *cgroups;
	struct error error;

	snprintf(input_path, sizeof(input_path), "/proc/self/fd/%d", file);
	read_mappings(&process);
	process_age_seconds(&(struct process_id){ 1, -1 });
	process_thread_is_alive(&process);
	process_thread_syscall(&process, 1);
	process_thread_name(1, (char[PROCESS_THREAD_NAME_BYTES]){ 0 });
	cgroups = cgroups_new("/proc", &error);
	if (cgroups) {
		cgroups_contain(cgroups, "api.service", 1);
		cgroups_contain(cgroups, "/sys/fs/cgroup/api.service", 1);
		cgroups_limits(cgroups, 1, limits);
	}
	cgroups_free(cgroups);
	input_path[0] = '\0';
	close(file);
	return 0;
}
