/* SPDX-License-Identifier: MIT */
#include "code/modules.h"

#include "code/demangle.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MODULES_MAX 4096
#define VDSO_NAME "[vdso]"
#define VDSO_BYTES_MAX 65536
#define DELETED " (deleted)"

struct refresh {
	struct modules *modules;
	const struct process_handle *process;
	struct stat executable;
	int added;
};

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
	module->source = (struct code_source){ .path = module->path,
					       .root = modules->has_root ? modules->root : -1 };
	module->ration = &modules->ration;
	module->descriptor = descriptor;
	module->is_executable = is_executable;
	while (*link && !is_executable)
		link = &(*link)->next;
	module->next = *link;
	*link = module;
	return module;
}

/* It is a whole ELF file, which exists only in memory. */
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

/* Retires what the mapping has taken the place of. The pieces of one that was split are known. */
static bool is_known(struct modules *modules, const struct mapping *mapping)
{
	size_t count = 0;

	for (struct module *module = modules->first; module; module = module->next, count++) {
		bool is_same = module->device == mapping->device &&
			       module->inode == mapping->inode &&
			       module->start - module->offset == mapping->start - mapping->offset;

		if (module->is_retired || module->start >= mapping->end ||
		    mapping->start >= module->end)
			continue;
		if (is_same)
			return true;
		module->is_retired = true;
		unwinder_clear(modules->unwinder);
	}
	return count >= MODULES_MAX;
}

static int visit(const struct mapping *mapping, void *context, struct error *error)
{
	struct refresh *refresh = context;
	bool is_vdso = strcmp(mapping->name, VDSO_NAME) == 0;
	struct module *module;
	struct stat status;
	int descriptor;

	if (!mapping->executable || (!mapping->inode && !is_vdso) ||
	    is_known(refresh->modules, mapping))
		return 0;
	descriptor = is_vdso ? copy_vdso(refresh->process, mapping)
			     : process_open_mapping(refresh->process, mapping, O_RDONLY);
	if (descriptor < 0)
		return 0;
	module = add(refresh->modules, descriptor, mapping->name,
		     fstat(descriptor, &status) == 0 &&
			     status.st_dev == refresh->executable.st_dev &&
			     status.st_ino == refresh->executable.st_ino,
		     error);
	if (!module)
		return -1;
	module->start = mapping->start;
	module->end = mapping->end;
	module->offset = mapping->offset;
	module->device = mapping->device;
	module->inode = mapping->inode;
	refresh->added++;
	return 0;
}

int modules_refresh(struct modules *modules, const struct process_handle *process,
		    const struct mapping_list *mappings, struct error *error)
{
	struct refresh refresh = { .modules = modules, .process = process };

	if (!modules->has_root) {
		modules->root =
			openat(process->directory, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
		modules->has_root = modules->root >= 0;
	}
	if (fstatat(process->directory, "exe", &refresh.executable, 0) != 0)
		return 0;
	for (size_t index = 0; index < mappings->count; index++)
		if (visit(&mappings->items[index], &refresh, error))
			return -1;
	return refresh.added;
}

int modules_add_file(struct modules *modules, int descriptor, const char *path, struct error *error)
{
	struct module *module = add(modules, descriptor, path, true, error);

	if (!module)
		return -1;
	return elf_file_open(&module->source.elf, descriptor, error)
		       ? error_prefix(error, "%s", path)
		       : 0;
}

void modules_release(struct modules *modules)
{
	unwinder_free(modules->unwinder);
	while (modules->first) {
		struct module *module = modules->first;

		modules->first = module->next;
		symbols_release(&module->symbols);
		elf_file_close(&module->source.elf);
		close(module->descriptor);
		free(module);
	}
	if (modules->has_root)
		close(modules->root);
	*modules = (struct modules){ 0 };
}

struct module *modules_find(const struct modules *modules, uint64_t address)
{
	struct module *module = modules->first;

	while (module && (module->is_retired || address < module->start || address >= module->end))
		module = module->next;
	return module;
}

static bool open_elf(struct module *module)
{
	const struct elf_file *file = &module->source.elf;
	struct error ignored;
	int result;

	if (file->elf || module->is_broken)
		return !module->is_broken;
	module->is_broken = true;
	ration_begin(module->ration, RATION_FILE_MIB);
	result = elf_file_open(&module->source.elf, module->descriptor, &ignored);
	ration_end(module->ration);
	if (result)
		return false;
	for (const GElf_Phdr *load = file->loads;
	     module->is_broken && load < file->loads + file->load_count; load++) {
		if (!(load->p_flags & PF_X) || load->p_offset + load->p_filesz <= module->offset ||
		    load->p_offset >= module->offset + (module->end - module->start))
			continue;
		module->bias = module->start - module->offset + load->p_offset - load->p_vaddr;
		module->is_broken = false;
	}
	return !module->is_broken;
}

const struct symbols *module_symbols(struct module *module)
{
	struct error ignored;

	if (!module->has_symbols && open_elf(module)) {
		ration_begin(module->ration, RATION_FILE_MIB);
		module->is_broken = symbols_load(&module->symbols, &module->source, &ignored) != 0;
		ration_end(module->ration);
	}
	module->has_symbols = true;
	return module->is_broken ? NULL : &module->symbols;
}

struct code_name modules_name(const struct modules *modules, uint64_t address)
{
	struct module *module = modules_find(modules, address);
	const struct symbols *symbols = module ? module_symbols(module) : NULL;
	struct code_name name = { module,
				  symbols ? symbols_find(symbols, address - module->bias) : NULL,
				  "[unknown]" };
	char *text = name.symbol ? demangle_short(name.symbol->raw) : NULL;
	const char *slash = module ? strrchr(module->path, '/') : NULL;

	if (text)
		snprintf(name.text, sizeof(name.text), "%s", text);
	else if (module)
		snprintf(name.text, sizeof(name.text), "%.400s+0x%" PRIx64,
			 slash ? slash + 1 : module->path,
			 symbols ? address - module->bias
				 : address - module->start + module->offset);
	free(text);
	return name;
}

int modules_unwind(struct modules *modules, const struct stack_event *copy,
		   struct unwound_stack *stack, struct error *error)
{
	bool is_new;

	if (!modules->unwinder)
		modules->unwinder = unwinder_new(error);
	if (!modules->unwinder)
		return -1;
	is_new = unwinder_is_empty(modules->unwinder);
	for (struct module *module = modules->first; module; module = module->next) {
		if ((is_new || !module->is_in_unwinder) && !module->is_retired && open_elf(module))
			unwinder_add(modules->unwinder, &module->source, module->bias);
		module->is_in_unwinder = true;
	}
	unwinder_run(modules->unwinder, copy, stack);
	return 0;
}
