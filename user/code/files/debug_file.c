/* SPDX-License-Identifier: MIT */
/* libdw's own search would use the loader's paths, and might ask a debuginfod server. */
#include "code/files/debug_file.h"

#include "base/array.h"
#include "os/regular_file.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct search {
	const struct code_file *file;
	enum file_flag flag;
	const char *own_path;
	struct helper *helper;
};

/* The process chooses the path, so a file that could be a secret is never shown to the helper. */
bool debug_file_is_elf(int descriptor)
{
	char magic[SELFMAG];

	return pread(descriptor, magic, SELFMAG, 0) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static int open_if_same_build(const struct search *search, int root, const char *path)
{
	const struct header_table *wanted = search->file->headers;
	struct code_file file = { .descriptor = regular_file_open(root, path) };
	struct error ignored;
	bool same = file.descriptor >= 0 && debug_file_is_elf(file.descriptor) &&
		    code_file_read(&file, search->helper, &ignored) == 0 &&
		    (file.headers->flags & search->flag) &&
		    file.headers->build_id_bytes == wanted->build_id_bytes &&
		    memcmp(file.headers->build_id, wanted->build_id, wanted->build_id_bytes) == 0;

	code_file_release(&file);
	if (file.descriptor >= 0 && !same)
		close(file.descriptor);
	return same ? file.descriptor : -1;
}

static int open_by_build_id(const struct search *search, int root)
{
	struct build_id_text id = code_file_build_id(search->file);
	char path[PATH_MAX];

	snprintf(path, sizeof(path), BUILD_ID_DIRECTORY "%.2s/%s.debug", id.text, id.text + 2);
	return open_if_same_build(search, root, path);
}

static int open_by_link(const struct search *search, int root)
{
	/* What goes before the file's own directory, and what goes after it. */
	static const char *const around[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_DIRECTORY, "" } };
	const char *slash = strrchr(search->own_path, '/'),
		   *link = search->file->headers->debug_link;
	char path[PATH_MAX];
	int file = -1;

	for (size_t index = 0; file < 0 && link[0] && index < ARRAY_LENGTH(around); index++) {
		snprintf(path, sizeof(path), "%s%.*s%s%s", around[index][0],
			 slash ? (int)(slash + 1 - search->own_path) : 0, search->own_path,
			 around[index][1], link);
		file = open_if_same_build(search, root, path);
	}
	return file;
}

int debug_file_open(const struct code_file *file, const char *path, int root, enum file_flag wanted,
		    struct helper *helper)
{
	const struct search search = { file, wanted, path, helper };
	int found;

	if (file->headers->build_id_bytes < 2)
		return -1;
	found = open_by_build_id(&search, root);
	if (found < 0)
		found = open_by_link(&search, root);
	return found < 0 && root >= 0 ? open_by_build_id(&search, -1) : found;
}

int debug_file_open_part(int root, const char *path)
{
	int file = regular_file_open(root, path);
	Elf64_Ehdr header;

	if (file < 0 ||
	    (debug_file_is_elf(file) && pread(file, &header, sizeof(header), 0) == sizeof(header) &&
	     header.e_type == ET_REL))
		return file;
	close(file);
	return -1;
}
