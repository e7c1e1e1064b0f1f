/* SPDX-License-Identifier: MIT */
#include "os/cgroup.h"

#include "base/array.h"

#include <fnmatch.h>
#include <limits.h>
#include <spanbpf/key.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIST_BYTES 8192
#define OPTIONS_BYTES 512

struct mount {
	char *line; /* the other members point into this */
	const char *root, *point;
	const char *options; /* with its controllers; empty for v2 */
};

struct cgroups {
	const char *proc;
	struct mount *mounts;
	size_t count, capacity;
};

/* A line of /proc/PID/cgroup. */
struct membership {
	const char *controllers, *path;
};

static const char *read_file(const char *directory, const char *name, char *text, size_t size)
{
	char path[PATH_MAX + 64];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	file = fopen(path, "re");
	text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
	if (file)
		fclose(file);
	return text;
}

/* The kernel writes a space, a tab, a newline or a backslash as a backslash and 3 octal digits. */
static const char *next_field(char **line)
{
	char *field = strsep(line, " \n"), *to = field;

	if (!field)
		return "";
	for (const char *from = field; *from; from++) {
		if (*from != '\\' || strspn(from + 1, "01234567") < 3) {
			*to++ = *from;
			continue;
		}
		*to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
		from += 3;
	}
	*to = '\0';
	return field;
}

/* "id parent device root point options... - type source options". If true, it keeps the line. */
static bool parse_mount(char *line, struct mount *mount)
{
	char *rest = strstr(line, " - ");
	const char *type;

	if (!rest)
		return false;
	*rest = '\0';
	rest += strlen(" - ");
	type = next_field(&rest);
	next_field(&rest);
	mount->options = strcmp(type, "cgroup") == 0 ? next_field(&rest) : "";
	mount->line = line;
	for (int skipped = 0; skipped < 3; skipped++)
		next_field(&line);
	mount->root = next_field(&line);
	mount->point = next_field(&line);
	return (mount->options[0] || strcmp(type, "cgroup2") == 0) && mount->point[0] == '/';
}

struct cgroups *cgroups_new(const char *proc, struct error *error)
{
	struct cgroups *cgroups = calloc(1, sizeof(*cgroups));
	char path[PATH_MAX], *line = NULL;
	size_t size = 0;
	FILE *file;

	if (!cgroups) {
		(void)error_no_memory(error);
		return NULL;
	}
	cgroups->proc = proc;
	snprintf(path, sizeof(path), "%s/self/mountinfo", proc);
	file = fopen(path, "re");
	while (file && getline(&line, &size, file) > 0 &&
	       array_reserve(cgroups->mounts, cgroups->capacity, cgroups->count + 1, error) == 0) {
		if (!parse_mount(line, &cgroups->mounts[cgroups->count]))
			continue;
		cgroups->count++;
		line = NULL;
	}
	if (file)
		fclose(file);
	free(line);
	return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	while (cgroups->count)
		free(cgroups->mounts[--cgroups->count].line);
	free(cgroups->mounts);
	free(cgroups);
}

static char *read_memberships(const struct cgroups *cgroups, pid_t pid, char list[LIST_BYTES])
{
	char name[32];

	snprintf(name, sizeof(name), "%d/cgroup", pid);
	read_file(cgroups->proc, name, list, LIST_BYTES);
	return list;
}

/* "id:controllers:path" */
static bool next_membership(char **list, struct membership *membership)
{
	char *line = strsep(list, "\n");

	strsep(&line, ":");
	membership->controllers = strsep(&line, ":");
	membership->path = line;
	return line != NULL;
}

/* Returns the rest of `path` below `top`, such as "" or "/a/b"; or NULL if it is elsewhere. */
static const char *below(const char *path, const char *top)
{
	size_t length = strlen(top);

	while (length && top[length - 1] == '/')
		length--;
	return strncmp(path, top, length) == 0 && (!path[length] || path[length] == '/')
		       ? path + length
		       : NULL;
}

static bool is_of(const struct mount *mount, const char *controllers)
{
	char options[OPTIONS_BYTES], wanted[sizeof(options)];

	snprintf(options, sizeof(options), ",%s,", mount->options);
	snprintf(wanted, sizeof(wanted), ",%.*s,", (int)strcspn(controllers, ","), controllers);
	return strstr(options, wanted) != NULL;
}

/* Returns NULL if that cgroup is not visible in this mount namespace. */
static const struct mount *find_directory(const struct cgroups *cgroups,
					  const struct membership *membership,
					  char directory[PATH_MAX])
{
	for (size_t index = 0; index < cgroups->count; index++) {
		const struct mount *mount = &cgroups->mounts[index];
		const char *rest = below(membership->path, mount->root);

		if (!rest || !is_of(mount, membership->controllers) || below(rest, "/.."))
			continue;
		snprintf(directory, PATH_MAX, "%s%s", mount->point,
			 strcmp(rest, "/") == 0 ? "" : rest);
		return mount;
	}
	return NULL;
}

static bool has_name(const char *path, const char *pattern)
{
	for (; path; path = strchr(path + 1, '/'))
		if (path[0] && fnmatch(pattern, path + 1, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

bool cgroups_contain(const struct cgroups *cgroups, const char *cgroup, pid_t pid)
{
	char text[LIST_BYTES], *list = read_memberships(cgroups, pid, text), directory[PATH_MAX];
	struct membership membership;

	while (next_membership(&list, &membership)) {
		const struct mount *mount = find_directory(cgroups, &membership, directory);

		if (cgroup[0] == '/' ? below(membership.path, cgroup) ||
					       (mount && below(cgroup, mount->point) &&
						below(directory, cgroup))
				     : membership.path[0] && has_name(membership.path, cgroup))
			return true;
	}
	return false;
}

/* These return 0 or less if there is no limit. */
static double read_number(const char *directory, const char *name)
{
	char text[64];

	return strtod(read_file(directory, name, text, sizeof(text)), NULL);
}

/* "50000 100000", or "max 100000" */
static double read_quota(const char *directory, const char *name)
{
	char text[64], *rest;
	double quota = strtod(read_file(directory, name, text, sizeof(text)), &rest);

	return quota > 0 ? quota / strtod(rest, NULL) : 0;
}

static double read_v1_quota(const char *directory, const char *name)
{
	double quota = read_number(directory, name);

	return quota > 0 ? quota / read_number(directory, "cpu.cfs_period_us") : 0;
}

/* "0-3,8" */
static double read_cpu_list(const char *directory, const char *name)
{
	char text[LIST_BYTES], *next = text;
	long count = 0;

	read_file(directory, name, text, sizeof(text));
	while (*next >= '0' && *next <= '9') {
		long first = strtol(next, &next, 10);

		count += (*next == '-' ? strtol(next + 1, &next, 10) : first) - first + 1;
		next += *next == ',';
	}
	return (double)count;
}

static const struct {
	enum resource resource;
	const char *name;
	double (*read)(const char *directory, const char *name);
} limit_files[] = {
	{ RESOURCE_CPU, "cpu.max", read_quota },
	{ RESOURCE_CPU, "cpu.cfs_quota_us", read_v1_quota },
	{ RESOURCE_CPU, "cpuset.cpus.effective", read_cpu_list },
	{ RESOURCE_CPU, "cpuset.effective_cpus", read_cpu_list },
	{ RESOURCE_MEMORY, "memory.max", read_number },
	{ RESOURCE_MEMORY, "memory.limit_in_bytes", read_number },
	{ RESOURCE_THREADS, "pids.max", read_number },
};

static void tighten(const char *directory, struct limit limits[RESOURCE_KINDS])
{
	for (size_t index = 0; index < ARRAY_LENGTH(limit_files); index++) {
		struct limit *limit = &limits[limit_files[index].resource];
		double amount = limit_files[index].read(directory, limit_files[index].name);

		if (amount > 0 && amount < limit->amount)
			*limit = (struct limit){ amount, name_hash(directory, strlen(directory)) };
	}
}

void cgroups_limits(const struct cgroups *cgroups, pid_t pid, struct limit limits[RESOURCE_KINDS])
{
	char text[LIST_BYTES], *list = read_memberships(cgroups, pid, text), directory[PATH_MAX];
	double threads = read_number(cgroups->proc, "sys/kernel/threads-max");
	struct membership membership;

	limits[RESOURCE_CPU] = (struct limit){ (double)sysconf(_SC_NPROCESSORS_ONLN), 0 };
	limits[RESOURCE_MEMORY] =
		(struct limit){ (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
				0 };
	limits[RESOURCE_THREADS] = (struct limit){ threads > 0 ? threads : INT_MAX, 0 };
	while (next_membership(&list, &membership)) {
		const struct mount *mount = find_directory(cgroups, &membership, directory);

		for (; mount && strlen(directory) >= strlen(mount->point) && directory[0];
		     *strrchr(directory, '/') = '\0')
			tighten(directory, limits);
	}
}
