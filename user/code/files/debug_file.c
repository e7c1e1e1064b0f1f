/* SPDX-License-Identifier: MIT */
/* libdw's own search would use the loader's paths, and might ask a debuginfod server. */
#include "code/files/debug_file.h"

#include "base/array.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct search {
	const struct header_table *wanted;
	const char *own_path;
	struct helper *helper;
};

/* Checks the file's type before it opens it, as the path could lead to a device or into /proc. */
static int open_regular(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = root < 0 ? 0 : RESOLVE_IN_ROOT };
	int handle = (int)syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path, &how, sizeof(how)),
	    file = -1;
	struct stat status;
	char link[32];

	if (handle < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
		file = open(link, O_RDONLY | O_CLOEXEC);
	close(handle);
	return file;
}

/* The process chooses the path, so a file that could be a secret is never shown to the helper. */
static bool has_elf_magic(int descriptor)
{
	char magic[SELFMAG];

	return pread(descriptor, magic, SELFMAG, 0) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static int open_if_same_build(const struct search *search, int root, const char *path)
{
	const struct header_table *wanted = search->wanted;
	struct code_file file = { .descriptor = open_regular(root, path) };
	struct error ignored;
	bool same = file.descriptor >= 0 && has_elf_magic(file.descriptor) &&
		    code_file_read(&file, search->helper, &ignored) == 0 &&
		    (file.headers->flags & FILE_HAS_SYMBOL_TABLE) &&
		    file.headers->build_id_bytes == wanted->build_id_bytes &&
		    memcmp(file.headers->build_id, wanted->build_id, wanted->build_id_bytes) == 0;

	code_file_release(&file);
	if (file.descriptor >= 0 && !same)
		close(file.descriptor);
	return same ? file.descriptor : -1;
}

static int open_by_build_id(const struct search *search, int root)
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/");

	for (uint32_t index = 0; index < search->wanted->build_id_bytes; index++)
		length += sprintf(path + length, "%02x%s", search->wanted->build_id[index],
				  index ? "" : "/");
	memcpy(path + length, ".debug", sizeof(".debug"));
	return open_if_same_build(search, root, path);
}

static int open_by_link(const struct search *search, int root)
{
	/* What goes before the file's own directory, and what goes after it. */
	static const char *const around[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_DIRECTORY, "" } };
	const char *slash = strrchr(search->own_path, '/'), *link = search->wanted->debug_link;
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

int debug_file_open(const struct code_file *file, const char *path, int root, struct helper *helper)
{
	const struct search search = { file->headers, path, helper };
	int found;

	if (file->headers->build_id_bytes < 2)
		return -1;
	found = open_by_build_id(&search, root);
	if (found < 0)
		found = open_by_link(&search, root);
	return found < 0 && root >= 0 ? open_by_build_id(&search, -1) : found;
}
