/* SPDX-License-Identifier: MIT */
#include "code/places/jit_map.h"

#include "code/places/jit_table.h"
#include "os/procfs.h"
#include "os/regular_file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAP_BYTES_MAX (64 << 20)
#define TAIL_BYTES 64
#define CLOCK_SLACK_SECONDS 2

struct jit_map {
	const struct process_handle *process;
	const int *root;
	struct warnings *warnings;
	char path[32];
	uid_t user;
	time_t start_time; /* of the process */
	bool is_current;
	struct jit_table table;
	/* How much has been read, and the end of that, by which a file that was written anew is
	 * noticed. */
	off_t offset;
	char tail[TAIL_BYTES];
	size_t tail_bytes;
	off_t size; /* at the last reading */
};

/* The process may have changed its user, or have ended. */
static void note_user(struct jit_map *map)
{
	struct stat status;

	if (fstatat(map->process->directory, "task", &status, 0) == 0 &&
	    process_has_memory(map->process))
		map->user = status.st_uid;
}

struct jit_map *jit_map_new(const struct process_handle *process, const int *root,
			    struct warnings *warnings, struct error *error)
{
	struct jit_map *map = malloc(sizeof(*map));
	struct process_id id = { process->pid, process->pidfd };

	if (!map) {
		(void)error_no_memory(error);
		return NULL;
	}
	*map = (struct jit_map){ .process = process,
				 .root = root,
				 .warnings = warnings,
				 .user = (uid_t)-1,
				 .start_time = time(NULL) - (time_t)process_age_seconds(&id) };
	snprintf(map->path, sizeof(map->path), "/tmp/perf-%u.map", procfs_own_id(process->pid));
	note_user(map);
	return map;
}

void jit_map_free(struct jit_map *map)
{
	if (map)
		jit_table_release(&map->table);
	free(map);
}

void jit_map_expire(struct jit_map *map)
{
	map->is_current = false;
}

static void warn(const struct jit_map *map, const char *problem)
{
	struct error warning;

	error_format(&warning, "some compiled code has no names: %s %s", map->path, problem);
	warnings_add(map->warnings, &warning);
}

/* A link could lead to a secret of root's. A server that has given up root may own a public file.
 */
static bool is_trusted(struct jit_map *map, const struct stat *status)
{
	note_user(map);
	if (status->st_uid != map->user && (status->st_uid != 0 || !(status->st_mode & S_IROTH)))
		warn(map,
		     "belongs to another user; remove it, and have the program write it again");
	else if (status->st_mtime < map->start_time - CLOCK_SLACK_SECONDS)
		warn(map,
		     "is older than the process; remove it, and have the program write it again");
	else
		return true;
	return false;
}

static bool goes_on(const struct jit_map *map, int file)
{
	char tail[TAIL_BYTES];

	return pread(file, tail, map->tail_bytes, map->offset - (off_t)map->tail_bytes) ==
		       (ssize_t)map->tail_bytes &&
	       memcmp(tail, map->tail, map->tail_bytes) == 0;
}

/* Returns how many bytes were whole lines, or -1. */
static ssize_t add_lines(struct jit_map *map, const char *text, size_t bytes, struct error *error)
{
	const char *line = text, *end;

	for (; (end = memchr(line, '\n', bytes - (size_t)(line - text))); line = end + 1)
		if (jit_table_add_line(&map->table, line, (size_t)(end - line), error))
			return -1;
	return line - text;
}

/* A last line with no newline may be half written. It is used, and is read again when it has grown.
 */
static int read_rest(struct jit_map *map, int file, off_t size, struct error *error)
{
	char *text = malloc((size_t)(size - map->offset));
	ssize_t got = text ? pread(file, text, (size_t)(size - map->offset), map->offset) : 0;
	ssize_t whole = !text	  ? error_no_memory(error)
			: got > 0 ? add_lines(map, text, (size_t)got, error)
				  : 0;
	size_t lines = map->table.lines, first_bad_line = map->table.first_bad_line;

	if (whole > 0) {
		map->offset += whole;
		map->tail_bytes = whole < TAIL_BYTES ? (size_t)whole : TAIL_BYTES;
		memcpy(map->tail, text + whole - map->tail_bytes, map->tail_bytes);
	}
	if (whole >= 0 && got > whole &&
	    jit_table_add_line(&map->table, text + whole, (size_t)(got - whole), error))
		whole = -1;
	map->table.lines = lines;
	map->table.first_bad_line = first_bad_line;
	free(text);
	return whole < 0 ? -1 : 0;
}

static int read_file(struct jit_map *map, int file, struct error *error)
{
	struct error problem;
	struct stat status;

	if (fstat(file, &status) != 0 || !is_trusted(map, &status))
		return 0;
	if (status.st_size > MAP_BYTES_MAX) {
		warn(map,
		     "is over 64 MiB, and the rest is not read; have the compiler list fewer functions");
		status.st_size = MAP_BYTES_MAX;
	}
	if (!goes_on(map, file)) {
		jit_table_release(&map->table);
		map->offset = map->size = 0;
		map->tail_bytes = 0;
	}
	if (status.st_size != map->size && status.st_size > map->offset &&
	    read_rest(map, file, status.st_size, error))
		return -1;
	map->size = status.st_size;
	if (map->table.first_bad_line) {
		error_format(
			&problem,
			"is malformed at line %zu; write each line in UTF-8 as START SIZE NAME, with the numbers in hexadecimal",
			map->table.first_bad_line);
		warn(map, problem.message);
	}
	return 0;
}

int jit_map_find(struct jit_map *map, uint64_t address, const char **name, struct error *error)
{
	int file =
		map->is_current || *map->root < 0 ? -1 : regular_file_open(*map->root, map->path);
	int result = file < 0 ? 0 : read_file(map, file, error);

	if (file >= 0)
		close(file);
	map->is_current = true;
	*name = jit_table_find(&map->table, address);
	return result;
}
