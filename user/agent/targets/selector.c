/* SPDX-License-Identifier: MIT */
#include "agent/targets/selector.h"

#include "os/process.h"
#include "os/process_threads.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DELETED " (deleted)"

void selector_set(struct selector *selector, const struct target_settings *target)
{
	selector->exe = target->exe;
	selector->process = target->process;
	selector->cgroup = target->cgroup;
	if (!selector->exe || !realpath(selector->exe, selector->real_exe))
		selector->real_exe[0] = '\0';
}

/* Returns the path of the process's executable, or an empty text. */
static const char *exe_of(pid_t pid, char exe[PATH_MAX])
{
	const ssize_t ending = sizeof(DELETED) - 1;
	char link[32];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	length = readlink(link, exe, PATH_MAX - 1);
	if (length > ending && memcmp(exe + length - ending, DELETED, ending) == 0)
		length -= ending;
	exe[length > 0 ? length : 0] = '\0';
	return exe;
}

static bool is_like(const char *pattern, const char *text)
{
	return strcmp(pattern, text) == 0 || fnmatch(pattern, text, FNM_PATHNAME) == 0;
}

/* The kernel cuts a long name short, so the executable's name is tried in its stead. */
static bool has_name(const char *pattern, pid_t pid)
{
	char name[PROCESS_THREAD_NAME_BYTES], exe[PATH_MAX];

	process_thread_name(pid, name);
	if (is_like(pattern, name))
		return true;
	return strlen(name) == sizeof(name) - 1 &&
	       strncmp(basename(exe_of(pid, exe)), name, strlen(name)) == 0 &&
	       is_like(pattern, basename(exe));
}

bool selector_matches(const struct selector *selector, const struct cgroups *cgroups, pid_t pid)
{
	char exe[PATH_MAX];

	if (selector->exe && (!exe_of(pid, exe)[0] || (strcmp(exe, selector->real_exe) != 0 &&
						       !is_like(selector->exe, exe))))
		return false;
	if (selector->process && !has_name(selector->process, pid))
		return false;
	return selector->cgroup ? cgroups_contain(cgroups, selector->cgroup, pid)
				: selector->exe || selector->process;
}

bool processes_share_exe(pid_t first, pid_t second)
{
	char one[PATH_MAX], other[PATH_MAX];

	return exe_of(first, one)[0] && strcmp(one, exe_of(second, other)) == 0;
}
