/* SPDX-License-Identifier: MIT */
#include "code/files/modules.h"

#include "base/array.h"
#include "code/files/moved_code.h"
#include "os/held_files.h"
#include "os/mapped_file.h"

#include <spanbpf/key.h>
#include <spanbpf/leases.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define VDSO_NAME "[vdso]"
#define VDSO_BYTES_MAX 65536
#define DELETED " (deleted)"

void modules_init(struct modules *modules, struct warnings *warnings)
{
	*modules = (struct modules){ .root = -1,
				     .helper = helper_for_tables(warnings),
				     .warnings = warnings };
}

static void free_module(struct modules *modules, struct module *module)
{
	modules->table_bytes -= module->symbols.table_bytes;
	symbols_release(&module->symbols);
	for (size_t index = 0; index < ARRAY_LENGTH(module->labels); index++)
		symbols_release(&module->labels[index]);
	code_file_release(&module->file);
	held_file_drop(module->file.descriptor);
	free(module);
}

void modules_release(struct modules *modules)
{
	while (modules->first) {
		struct module *module = modules->first;

		modules->first = module->next;
		free_module(modules, module);
	}
	helper_stop(&modules->helper);
	free(modules->by_address);
	held_file_drop(modules->root);
}

static uint64_t identify_file(int descriptor)
{
	struct stat status = { 0 };

	fstat(descriptor, &status);
	return path_key(
		path_key(path_key(status.st_dev, status.st_ino), (uint64_t)status.st_mtim.tv_sec),
		(uint64_t)status.st_mtim.tv_nsec);
}

/* Takes over the descriptor. */
static struct module *add(struct modules *modules, int descriptor, const char *path,
			  bool is_executable, struct error *error)
{
	size_t length = strlen(path);
	struct module *module = calloc(1, sizeof(*module) + length + 1), **link = &modules->first;

	if (!module) {
		close(descriptor);
		(void)error_no_memory(error);
		return NULL;
	}
	if (length > strlen(DELETED) && strcmp(path + length - strlen(DELETED), DELETED) == 0)
		length -= strlen(DELETED);
	snprintf(module->path, length + 1, "%s", path);
	module->serial = ++modules->last_serial;
	module->file_id = identify_file(descriptor);
	module->file.descriptor = held_file_add(descriptor);
	module->is_executable = is_executable;
	while (*link && !is_executable)
		link = &(*link)->next;
	module->next = *link;
	*link = module;
	return module;
}

int modules_add_file(struct modules *modules, int descriptor, const char *path, struct error *error)
{
	struct module *module = add(modules, descriptor, path, true, error);

	if (!module)
		return -1;
	module->tried_headers = true;
	return code_file_read(&module->file, &modules->helper, error)
		       ? error_prefix(error, "%s", path)
		       : 0;
}

/* Returns the index in `by_address` of the first module that ends after the address. */
static size_t first_ending_after(const struct modules *modules, uint64_t address)
{
	size_t low = 0, high = modules->address_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (modules->by_address[middle]->end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct module *modules_find(const struct modules *modules, uint64_t address)
{
	size_t index = first_ending_after(modules, address);

	return index < modules->address_count && modules->by_address[index]->start <= address
		       ? modules->by_address[index]
		       : NULL;
}

static bool is_vdso(const struct mapping *mapping)
{
	return strcmp(mapping->name, VDSO_NAME) == 0;
}

static bool is_code(const struct mapping *mapping)
{
	return mapping->executable && (mapping->inode || is_vdso(mapping)) &&
	       strcmp(mapping->name, "/memfd:" LEASE_FILE_NAME DELETED) != 0;
}

static struct module_identity identity_of(const struct mapping *mapping)
{
	return (struct module_identity){ mapping->device, mapping->inode,
					 mapping->start - mapping->offset };
}

/*
 * Returns whether the mapping belongs to a known module, as each piece of a split mapping does.
 * Any other module that the mapping overlaps has been replaced.
 */
static bool match_mapping(struct modules *modules, const struct mapping *mapping)
{
	size_t index = first_ending_after(modules, mapping->start);

	while (index < modules->address_count && modules->by_address[index]->start < mapping->end) {
		struct module **slot = &modules->by_address[index];

		/* Some programs copy their own code to huge pages, at the same addresses. */
		if (module_identity_equals((*slot)->identity, identity_of(mapping)) ||
		    ((*slot)->is_executable && !is_code(mapping))) {
			(*slot)->is_unloaded = false;
			return true;
		}
		if (!is_code(mapping))
			return false;
		(*slot)->is_unloaded = (*slot)->is_replaced = true;
		modules->removals++;
		memmove(slot, slot + 1,
			(--modules->address_count - index) * sizeof(struct module *));
	}
	return false;
}

/* The vDSO is a whole ELF file that exists only in memory. */
static int copy_vdso(const struct process_handle *process, const struct mapping *mapping)
{
	char bytes[VDSO_BYTES_MAX];
	size_t size = mapping->end - mapping->start;
	ssize_t length = process_read(process, mapping->start, bytes,
				      size < sizeof(bytes) ? size : sizeof(bytes));
	int file = length > 0 ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (file < 0 || write(file, bytes, (size_t)length) == length)
		return file;
	close(file);
	return -1;
}

static void warn_of_unopened(struct modules *modules, pid_t pid, const char *cause)
{
	struct error warning;

	error_format(
		&warning,
		"some libraries of process %d are left out, so their functions have no names or probes: %s",
		pid, cause);
	warnings_add(modules->warnings, &warning);
}

/* Moved code is shown as the mapping that it has replaced. */
static struct code_mapping mapping_at(const struct modules *modules,
				      const struct mapping_list *mappings, size_t index)
{
	return modules->finds_moved_code ? moved_code_trace(mappings, index)
					 : (struct code_mapping){ mappings->items[index],
								  &mappings->items[index], false };
}

/* Returns 1 if the module was added, 0 if its file could not be opened, or -1. */
static int add_mapping(struct modules *modules, const struct process_handle *process,
		       const struct code_mapping *code, const struct stat *executable,
		       struct error *error)
{
	const struct mapping *mapping = &code->shown;
	size_t index = first_ending_after(modules, mapping->start);
	struct module *module;
	struct stat status;
	int descriptor;

	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	if (array_reserve(modules->by_address, modules->address_capacity,
			  modules->address_count + 1, error))
		return -1;
	descriptor = is_vdso(mapping) ? copy_vdso(process, mapping)
				      : process_open_mapping(process, code->of_file, O_RDONLY);
	if (descriptor < 0 && (errno == EMFILE || errno == ENFILE))
		warn_of_unopened(modules, process->pid,
				 "spanbpf has no descriptors left; raise `ulimit -Hn`");
	if (descriptor < 0)
		return 0;
	module = add(modules, descriptor, mapping->name,
		     fstat(descriptor, &status) == 0 && status.st_dev == executable->st_dev &&
			     status.st_ino == executable->st_ino,
		     error);
	if (!module)
		return -1;
	module->identity = identity_of(mapping);
	module->is_moved = code->is_moved;
	module->start = mapping->start;
	module->end = mapping->end;
	memmove(&modules->by_address[index + 1], &modules->by_address[index],
		(modules->address_count++ - index) * sizeof(struct module *));
	modules->by_address[index] = module;
	return 1;
}

/* Marks the modules that no mapping belongs to. Returns how many others there are. */
static size_t find_unloaded(struct modules *modules, const struct mapping_list *mappings)
{
	size_t loaded = 0;

	for (struct module *module = modules->first; module; module = module->next)
		module->is_unloaded = true;
	for (size_t index = 0; index < mappings->count; index++) {
		struct code_mapping code = mapping_at(modules, mappings, index);

		match_mapping(modules, &code.shown);
	}
	modules->unloaded_count = 0;
	for (struct module *module = modules->first; module; module = module->next) {
		modules->unloaded_count += module->is_unloaded;
		loaded += !module->is_unloaded;
	}
	return loaded;
}

int modules_refresh(struct modules *modules, const struct process_handle *process,
		    const struct mapping_list *mappings, struct error *error)
{
	struct stat executable;
	size_t loaded;
	int added = 0;

	if (modules->root < 0)
		modules->root = held_file_add(
			openat(process->directory, "root", O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (fstatat(process->directory, "exe", &executable, 0) != 0)
		return 0;
	loaded = find_unloaded(modules, mappings);
	for (size_t index = 0; index < mappings->count; index++) {
		struct code_mapping code = mapping_at(modules, mappings, index);
		int result;

		if (!is_code(&code.shown) || match_mapping(modules, &code.shown))
			continue;
		if (loaded + (size_t)added >= MODULES_MAX) {
			warn_of_unopened(modules, process->pid,
					 "it has more than 4,096 loaded at once");
			break;
		}
		result = add_mapping(modules, process, &code, &executable, error);
		if (result < 0)
			return -1;
		added += result;
	}
	return added;
}

void modules_forget_unloaded(struct modules *modules)
{
	size_t kept = 0;

	if (!modules->unloaded_count)
		return;
	for (size_t index = 0; index < modules->address_count; index++)
		if (!modules->by_address[index]->is_unloaded)
			modules->by_address[kept++] = modules->by_address[index];
	modules->removals += modules->address_count - kept;
	modules->address_count = kept;
	for (struct module **link = &modules->first; *link;) {
		struct module *module = *link;

		if (module->is_unloaded) {
			*link = module->next;
			free_module(modules, module);
		} else {
			link = &module->next;
		}
	}
	modules->unloaded_count = 0;
}

int modules_refresh_by_pid(struct modules *modules, pid_t pid, struct error *error)
{
	struct mapping_list mappings = { 0 };
	struct process_handle process;
	int result = process_open(&process, pid, error) ||
				     mapping_list_require(&mappings, &process, error)
			     ? -1
			     : modules_refresh(modules, &process, &mappings, error);

	mapping_list_release(&mappings);
	process_close(&process);
	return result;
}

bool module_is_exception_library(const struct module *module)
{
	static const char *const libraries[] = { "/libstdc++", "/libc++abi", "/libgcc_s",
						 "/libunwind" };

	for (size_t index = 0; index < ARRAY_LENGTH(libraries); index++)
		if (strstr(module->path, libraries[index]))
			return true;
	return false;
}
