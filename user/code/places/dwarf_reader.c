/* SPDX-License-Identifier: MIT */
#include "code/places/dwarf_reader.h"

#include "base/now.h"
#include "base/quantity.h"
#include "code/files/debug_file.h"
#include "code/files/demangle.h"

#include <fcntl.h>
#include <limits.h>
#include <spanbpf/key.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REST_NANOS (60 * NANOS_PER_SECOND)
#define ANSWER_BYTES_MAX (4UL << 20)
#define SCRATCH_DIRECTORY "/var/tmp"
#define SCRATCH_IN_MEMORY_BYTES (8UL << 20)
#define PACKAGE_ENDING ".dwp"
#define DEBUG_ENDING ".debug"
/* The file with the DWARF, dwz's shared file, and the package. */
#define UNPACKED_FILES_MAX 3

struct dwarf_file {
	bool is_useless;     /* it has no DWARF, or that could not be read */
	uint64_t generation; /* of the helper that was given it */
	uint32_t number;     /* in that helper */
	char *path;	     /* of the file with the DWARF */
};

struct dwarf_reader {
	struct helper helper;
	struct dwarf_hooks hooks;
	struct warnings *warnings;
	KEYED_ARRAY(struct dwarf_file) files;	  /* by the module's file_id */
	KEYED_ARRAY(struct words *) source_files; /* by the hash of the name */
	uint64_t generation;			  /* counts the helpers */
	uint32_t file_count;			  /* of this helper */
	int64_t last_nanos;

	/* The request in hand. */
	const struct dwarf_file *file;
	const struct module *module;
	int root;
	int may_unpack;		/* how many temporary files the helper may still ask for */
	char missing[PATH_MAX]; /* dwz's shared file, if it was not found; or empty */
};

/* The file keeps no name, so it is gone with the helper. It may take a quarter of the free space.
 */
static int open_scratch(const struct dwarf_reader *reader, uint64_t bytes)
{
	const char *chosen = secure_getenv("TMPDIR"),
		   *directory = chosen && chosen[0] ? chosen : SCRATCH_DIRECTORY;
	struct statvfs space;
	struct error warning;
	char path[PATH_MAX];
	int file = -1;

	if (bytes <= SCRATCH_IN_MEMORY_BYTES)
		return memfd_create("spanbpf-dwarf", MFD_CLOEXEC);
	/* O_TMPFILE would fail on the overlay file system of many containers. */
	snprintf(path, sizeof(path), "%s/spanbpf-XXXXXX", directory);
	if (bytes <= SCRATCH_BYTES_MAX && statvfs(directory, &space) == 0 &&
	    bytes <= space.f_bavail * space.f_frsize / 4)
		file = mkostemp(path, O_CLOEXEC);
	if (file >= 0) {
		unlink(path);
		return file;
	}
	error_format(
		&warning,
		"the DWARF of %.400s cannot be unpacked in %.200s, so it may take much memory or go unread; set TMPDIR to a directory with %.0f MiB free",
		reader->module->path, directory, 4.0 * (double)bytes / (1 << 20));
	warnings_add(reader->warnings, &warning);
	return -1;
}

static int open_path(const struct dwarf_reader *reader, const char *path)
{
	int file = debug_file_open_part(reader->root, path);

	/* The debug file itself may have come from the loader's own directory. */
	if (file < 0 && reader->root >= 0 &&
	    strncmp(path, DEBUG_DIRECTORY "/", strlen(DEBUG_DIRECTORY "/")) == 0)
		file = debug_file_open_part(-1, path);
	if (file < 0 && reader->hooks.open_part)
		file = reader->hooks.open_part(reader->hooks.context, path);
	return file;
}

/* The package of NAME, or of NAME.debug, is NAME.dwp. */
static int open_package_of(const struct dwarf_reader *reader, const char *own)
{
	const char *dot = strrchr(own, '.');
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s" PACKAGE_ENDING,
		 dot && strcmp(dot, DEBUG_ENDING) == 0 ? (int)(dot - own) : PATH_MAX, own);
	return open_path(reader, path);
}

static int open_part(void *context, const char *asked)
{
	struct dwarf_reader *reader = context;
	const char *own = reader->file->path, *slash = strrchr(own, '/');
	bool is_beside = slash && strncmp(asked, BESIDE_DWARF, strlen(BESIDE_DWARF)) == 0;
	char path[PATH_MAX];
	int file;

	if (strncmp(asked, SCRATCH_PATH, strlen(SCRATCH_PATH)) == 0)
		return reader->may_unpack-- > 0
			       ? open_scratch(reader,
					      strtoull(asked + strlen(SCRATCH_PATH), NULL, 10))
			       : -1;
	if (strcmp(asked, PACKAGE_PATH) == 0) {
		file = open_package_of(reader, reader->module->path);
		return file < 0 ? open_package_of(reader, own) : file;
	}
	snprintf(path, sizeof(path), "%.*s%s", is_beside ? (int)(slash + 1 - own) : 0, own,
		 asked + (is_beside ? strlen(BESIDE_DWARF) : 0));
	file = open_path(reader, path);
	if (!strstr(path, SPLIT_ENDING) && !strstr(path, PACKAGE_ENDING) &&
	    (file >= 0 || !reader->missing[0]))
		snprintf(reader->missing, sizeof(reader->missing), "%s", file < 0 ? path : "");
	return file;
}

struct dwarf_reader *dwarf_reader_new(struct dwarf_hooks hooks, struct warnings *warnings,
				      struct error *error)
{
	struct dwarf_reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		(void)error_no_memory(error);
		return NULL;
	}
	reader->helper = helper_for_places(warnings);
	reader->helper.open_file = open_part;
	reader->helper.context = reader;
	reader->hooks = hooks;
	reader->helper.while_waiting = hooks.while_waiting;
	reader->warnings = warnings;
	return reader;
}

void dwarf_reader_free(struct dwarf_reader *reader)
{
	if (!reader)
		return;
	helper_stop(&reader->helper);
	for (size_t index = 0; index < reader->files.count; index++)
		free(reader->files.items[index].path);
	for (size_t index = 0; index < reader->source_files.count; index++)
		words_drop(reader->source_files.items[index]);
	keyed_array_release(&reader->files);
	keyed_array_release(&reader->source_files);
	free(reader);
}

void dwarf_reader_rest(struct dwarf_reader *reader)
{
	if (reader->helper.is_running &&
	    clock_nanos(CLOCK_MONOTONIC) - reader->last_nanos > REST_NANOS)
		helper_stop(&reader->helper);
}

static int note_path(struct dwarf_file *file, int descriptor, struct error *error)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
	free(file->path);
	file->path = strdup(readlink(link, path, sizeof(path) - 1) > 0 ? path : "");
	return file->path ? 0 : error_no_memory(error);
}

static int send_file(struct dwarf_reader *reader, struct dwarf_file *file, struct modules *modules,
		     const struct module *module, struct error *error)
{
	int debug_file = module_open_debug_file(modules, module, FILE_HAS_DWARF), result;
	struct helper_request request = { .kind = REQUEST_ADD_DWARF,
					  .file = debug_file >= 0 ? debug_file
								  : module->file.descriptor };
	struct helper_answer answer = { 0 };

	file->is_useless = debug_file < 0 && !(module->file.headers->flags & FILE_HAS_DWARF);
	if (file->is_useless)
		return 0;
	if (reader->file_count == DWARF_FILES_MAX)
		helper_stop(&reader->helper);
	if (!reader->helper.is_running) {
		reader->generation++;
		reader->file_count = 0;
	}
	reader->may_unpack = UNPACKED_FILES_MAX;
	file->generation = reader->generation;
	file->number = reader->file_count++;
	result = note_path(file, request.file, error) ||
		 helper_ask(&reader->helper, &request, &answer, error);
	free(answer.bytes);
	if (debug_file >= 0)
		close(debug_file);
	return result ? -1 : 0;
}

int dwarf_reader_check_table(const char *table, size_t bytes)
{
	int levels = 0;

	for (size_t at = 1; at < bytes; levels++) {
		at += sizeof(uint32_t);
		for (int text = 0; text < 2; text++) {
			const char *end = at < bytes ? memchr(table + at, '\0', bytes - at) : NULL;

			if (!end)
				return -1;
			at = (size_t)(end + 1 - table);
		}
	}
	return bytes && levels <= PLACE_LEVELS_MAX ? levels : -1;
}

/* Returns the number of levels, or -1. */
static int ask(struct dwarf_reader *reader, struct dwarf_file *file, struct modules *modules,
	       const struct module *module, uint64_t address, struct helper_answer *answer,
	       struct error *error)
{
	bool is_known = helper_is_alive(&reader->helper) && file->generation == reader->generation;
	struct place_request place = { .address = address };
	struct helper_request request = { REQUEST_PLACE, -1, &place, sizeof(place),
					  ANSWER_BYTES_MAX };
	int levels;

	reader->file = file;
	reader->module = module;
	reader->root = modules->root;
	reader->missing[0] = '\0';
	if (!is_known && send_file(reader, file, modules, module, error))
		return -1;
	if (file->is_useless)
		return 0;
	place.file = file->number;
	reader->last_nanos = clock_nanos(CLOCK_MONOTONIC);
	if (helper_ask(&reader->helper, &request, answer, error))
		return -1;
	levels = dwarf_reader_check_table(answer->bytes, answer->size);
	return levels < 0 ? helper_reject(&reader->helper, error) : levels;
}

static int fill_level(struct dwarf_reader *reader, struct level *level, const char **table,
		      struct error *error)
{
	const char *name = *table + sizeof(level->line.number), *source = name + strlen(name) + 1;
	size_t length = strlen(source);
	struct words **kept;

	memcpy(&level->line.number, *table, sizeof(level->line.number));
	*table = source + length + 1;
	level->name = demangle_short(name);
	if (!level->name)
		return error_no_memory(error);
	level->name[strnlen(level->name, CODE_NAME_BYTES - 1)] = '\0';
	if (!length)
		return 0;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	kept = keyed_array_at(&reader->source_files, name_hash(source, length), error);
	if (!kept || (!*kept && words_append(kept, source, length, error)))
		return -1;
	level->line.file = words_hold(*kept);
	return 0;
}

/* One warning stands for all of a module's missing files. */
static void warn_of_missing(const struct dwarf_reader *reader, const struct module *module,
			    const char *what)
{
	struct error warning;

	error_format(
		&warning,
		"some inlined functions of %.400s are missing, as its DWARF needs %.400s; keep those where they were built, or beside it",
		module->path, what);
	warnings_add(reader->warnings, &warning);
}

int dwarf_reader_find(struct dwarf_reader *reader, struct modules *modules,
		      const struct module *module, uint64_t address, struct place **place,
		      struct error *error)
{
	struct dwarf_file *file = keyed_array_at(&reader->files, module->file_id, error);
	struct helper_answer answer = { 0 };
	struct error warning;
	const char *table;
	int levels, result;

	*place = NULL;
	if (!file || file->is_useless)
		return file ? 0 : -1;
	levels = ask(reader, file, modules, module, address, &answer, &warning);
	if (levels < 0) {
		file->is_useless = true;
		error_format_prefix(&warning, "%.400s has no inlined functions or lines",
				    module->path);
		warnings_add(reader->warnings, &warning);
	} else if (reader->missing[0]) {
		warn_of_missing(reader, module, reader->missing);
	} else if (levels && *(const uint8_t *)answer.bytes) {
		warn_of_missing(reader, module,
				SPLIT_ENDING " files or a " PACKAGE_ENDING
					     " file from the same build");
	}
	*place = levels > 0 ? place_new((size_t)levels, error) : NULL;
	result = levels > 0 && !*place ? -1 : 0;
	table = levels > 0 ? (const char *)answer.bytes + 1 : NULL;
	for (int level = 0; result == 0 && level < levels; level++) {
		(*place)->levels[level].source.is_inlined = level > 0;
		result = fill_level(reader, &(*place)->levels[level], &table, error);
	}
	free(answer.bytes);
	return result;
}
