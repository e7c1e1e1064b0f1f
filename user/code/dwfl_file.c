/* SPDX-License-Identifier: MIT */
/* libdw's own search would go by the loader's paths, and may ask a debuginfod server. */
#include "code/dwfl_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_BYTES_MAX 64

struct build_id {
	const unsigned char *bytes;
	int length;
};

static int give_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	const struct code_source *source = *context;
	int copy = fcntl(source->elf.descriptor, F_DUPFD_CLOEXEC, 0);

	(void)module, (void)name, (void)base, (void)path;
	*elf = copy < 0 ? NULL : elf_begin(copy, ELF_C_READ, NULL);
	return copy;
}

/* Looks before it opens, since the path could lead to a device. */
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
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode))
		file = open(link, O_RDONLY | O_CLOEXEC);
	close(handle);
	return file;
}

static int open_if_same_build(int root, const char *path, struct build_id wanted)
{
	int file = open_regular(root, path);
	Elf *elf = file < 0 ? NULL : elf_begin(file, ELF_C_READ, NULL);
	const void *found;
	bool same = elf && dwelf_elf_gnu_build_id(elf, &found) == wanted.length &&
		    memcmp(found, wanted.bytes, (size_t)wanted.length) == 0;

	elf_end(elf);
	if (file >= 0 && !same)
		close(file);
	return same ? file : -1;
}

static int search(int root, const char *own_path, const char *link, struct build_id id)
{
	static const char *const beside[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_DIRECTORY, "" } };
	const char *slash = strrchr(own_path, '/');
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/"), file;

	for (int index = 0; index < id.length; index++)
		length += sprintf(path + length, "%02x%s", id.bytes[index], index ? "" : "/");
	memcpy(path + length, ".debug", sizeof(".debug"));
	file = open_if_same_build(root, path, id);
	for (size_t place = 0; file < 0 && link && place < sizeof(beside) / sizeof(*beside);
	     place++) {
		snprintf(path, sizeof(path), "%s%.*s%s%s", beside[place][0],
			 slash ? (int)(slash + 1 - own_path) : 0, own_path, beside[place][1], link);
		file = open_if_same_build(root, path, id);
	}
	return file;
}

static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
			   const char *main_path, const char *link, GElf_Word checksum, char **path)
{
	const struct code_source *source = *context;
	struct build_id id;
	GElf_Addr address;
	int file;

	(void)name, (void)base, (void)main_path, (void)checksum, (void)path;
	id.length = dwfl_module_build_id(module, &id.bytes, &address);
	if (id.length < 2 || id.length > BUILD_ID_BYTES_MAX)
		return -1;
	file = search(source->root, source->path, link, id);
	return file < 0 && source->root >= 0 ? search(-1, source->path, NULL, id) : file;
}

Dwfl *dwfl_file_begin(void)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = give_elf,
						  .find_debuginfo = find_debug_file };

	return dwfl_begin(&callbacks);
}

Dwfl_Module *dwfl_file_report(Dwfl *dwfl, const struct code_source *source, uint64_t bias)
{
	const GElf_Phdr *first = source->elf.loads, *last = first + source->elf.load_count - 1;
	Dwfl_Module *module =
		dwfl_report_module(dwfl, source->path, bias + (first->p_vaddr & -first->p_align),
				   bias + last->p_vaddr + last->p_memsz);
	void **context;

	if (module && dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL))
		*context = (void *)source;
	return module;
}
