/* SPDX-License-Identifier: MIT */
#include "code/symbol_stores/file_index.h"

#include "base/key_table.h"
#include "code/files/code_file.h"
#include "code/files/debug_file.h"
#include "code/symbol_stores/packages.h"
#include "os/regular_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <spanbpf/key.h>
#include <unistd.h>

struct file_index {
	struct helper helper;
	struct warnings *warnings;
	KEYED_ARRAY(struct build {
		const char *path;
		uint32_t flags;
	})
	builds;
	struct text_list files, packages; /* the index owns these strings */
	size_t unpacked;		  /* how many of the packages have been */
	char *scratch;			  /* the directory that they went to, or NULL */
};

static const char *keep(struct text_list *list, const char *path, struct error *error)
{
	char *copy = array_reserve(list->items, list->capacity, list->count + 1, error)
			     ? NULL
			     : strdup(path);

	if (!copy) {
		(void)error_no_memory(error);
		return NULL;
	}
	return list->items[list->count++] = copy;
}

/* Lines are worth more than names, and a stripped file is worth nothing. */
static int add_build(struct file_index *index, const struct code_file *file, const char *path,
		     struct error *error)
{
	struct build_id_text id = code_file_build_id(file);
	uint32_t flags = file->headers->flags & (FILE_HAS_SYMBOL_TABLE | FILE_HAS_DWARF);
	struct build *build =
		flags ? keyed_array_at(&index->builds, name_hash(id.text, strlen(id.text)), error)
		      : NULL;

	if (build && flags > build->flags)
		*build = (struct build){ path, flags };
	return flags && !build ? -1 : 0;
}

/* A file of split DWARF has no headers that can be read, and is found by its name. */
static int add_elf_file(struct file_index *index, int descriptor, const char *path,
			struct error *error)
{
	struct code_file file = { .descriptor = descriptor };
	const char *kept = keep(&index->files, path, error);
	struct error ignored;
	int result = kept ? 0 : -1;

	if (kept && code_file_read(&file, &index->helper, &ignored) == 0)
		result = add_build(index, &file, kept, error);
	code_file_release(&file);
	return result;
}

static int add_file(struct file_index *index, const char *path, struct error *error)
{
	struct error warning;
	int descriptor, result = 0;

	if (fnmatch("*.?(d)deb", path, FNM_EXTMATCH) == 0)
		return keep(&index->packages, path, error) ? 0 : -1;
	errno = 0;
	descriptor = regular_file_open(-1, path);
	if (descriptor < 0 && errno) {
		error_format_errno(&warning, "read %s", path);
		warnings_add(index->warnings, &warning);
	} else if (fnmatch("*.@(rpm|gz|xz|zst|tar|tgz|zip)", path, FNM_EXTMATCH) == 0 &&
		   !index->scratch) {
		error_format(&warning,
			     "--symbols reads no archive but .deb and .ddeb; unpack the others");
		warnings_add(index->warnings, &warning);
	}
	if (descriptor >= 0 && debug_file_is_elf(descriptor))
		result = add_elf_file(index, descriptor, path, error);
	if (descriptor >= 0)
		close(descriptor);
	return result;
}

static int add_tree(struct file_index *index, const char *root, int options, struct error *error)
{
	FTS *tree = fts_open((char *[]){ (char *)root, NULL }, options | FTS_NOCHDIR, NULL);
	int result = tree ? 0 : error_from_errno(error, "read %s", root);

	for (const FTSENT *entry; result == 0 && (entry = fts_read(tree));) {
		errno = entry->fts_info == FTS_SLNONE ? ENOENT : entry->fts_errno;
		if (entry->fts_info == FTS_F)
			result = add_file(index, entry->fts_path, error);
		else if (errno && entry->fts_level == FTS_ROOTLEVEL)
			result = error_from_errno(error, "read %s", root);
	}
	if (tree)
		fts_close(tree);
	return result;
}

struct file_index *file_index_new(const struct text_list *paths, struct warnings *warnings,
				  struct error *error)
{
	struct file_index *index = calloc(1, sizeof(*index));

	if (!index) {
		(void)error_no_memory(error);
		return NULL;
	}
	index->helper = helper_for_tables(warnings);
	index->warnings = warnings;
	for (size_t each = 0; each < paths->count; each++)
		if (add_tree(index, paths->items[each], FTS_LOGICAL, error)) {
			file_index_free(index);
			return NULL;
		}
	return index;
}

static void release_list(struct text_list *list)
{
	while (list->count)
		free((char *)list->items[--list->count]);
	free(list->items);
}

void file_index_free(struct file_index *index)
{
	if (!index)
		return;
	helper_stop(&index->helper);
	packages_remove_scratch(index->scratch);
	release_list(&index->files);
	release_list(&index->packages);
	keyed_array_release(&index->builds);
	free(index);
}

static int add_next_package(struct file_index *index, struct error *error)
{
	struct error warning;
	char *directory =
		package_unpack(index->packages.items[index->unpacked++], &index->scratch, &warning);
	int result = directory ? add_tree(index, directory, FTS_PHYSICAL, error) : 0;

	if (!directory)
		warnings_add(index->warnings, &warning);
	free(directory);
	return result;
}

int file_index_find(struct file_index *index, const char *build_id, const char **path,
		    struct error *error)
{
	uint64_t key = name_hash(build_id, strlen(build_id));
	uint32_t number;

	while (!(number = key_table_find(&index->builds.by_key, key)) &&
	       index->unpacked < index->packages.count)
		if (add_next_package(index, error))
			return -1;
	*path = number ? index->builds.items[number - 1].path : NULL;
	return 0;
}

static size_t common_ending(const char *one, const char *other)
{
	size_t left = strlen(one), right = strlen(other), length = 0;

	while (length < left && length < right &&
	       one[left - 1 - length] == other[right - 1 - length])
		length++;
	return length;
}

const char *file_index_find_part(const struct file_index *index, const char *path)
{
	const char *best = NULL;
	size_t longest = 0;

	for (size_t each = 0; each < index->files.count; each++) {
		const char *candidate = index->files.items[each];

		if (strcmp(basename(candidate), basename(path)) == 0 &&
		    common_ending(candidate, path) > longest) {
			best = candidate;
			longest = common_ending(candidate, path);
		}
	}
	return best;
}
