/* SPDX-License-Identifier: MIT */
/*
 * One copy of the runtime does the work for a process. Copies may not see each other's symbols,
 * so each leaves an ELF note that points to its `elected` slot, and the first to start fills it.
 */
#include "runtime/startup/elect.h"

#include "runtime/startup/notes.h"
#include "runtime/state/process.h"

#include <dlfcn.h>
#include <link.h>
#include <spanbpf/alloc_link.h>

/* A reference to dlopen would draw a warning from a static link, which has no plugins anyway. */
#pragma weak dlsym

__attribute__((visibility("hidden"), used)) const struct entry_points *spanbpf_elected_slot;
__attribute__((visibility("hidden"), used))
const struct fiber_entry_points *spanbpf_elected_fibers_slot;

__attribute__((visibility("hidden"), used)) const struct self_link *spanbpf_elected_self_slot;

DEFINE_NOTE(NOTE_SELF_LINK, spanbpf_elected_self_slot);
DEFINE_NOTE(NOTE_ENTRY_POINTS, spanbpf_elected_slot);
DEFINE_NOTE(NOTE_FIBER_ENTRY_POINTS, spanbpf_elected_fibers_slot);

/* Acquire: pairs with the release in spanbpf_become_elected. */
static bool is_filled(void *slot)
{
	return __atomic_load_n((const void **)slot, __ATOMIC_ACQUIRE) != NULL;
}

static const void *find_slot(uint32_t type)
{
	const void **slot = spanbpf_find_note(type, is_filled);

	return slot ? *slot : NULL;
}

bool spanbpf_find_elected(void)
{
	spanbpf_runtime.elected = find_slot(NOTE_ENTRY_POINTS);
	if (!spanbpf_runtime.elected)
		return false;
	spanbpf_runtime.elected_fibers = find_slot(NOTE_FIBER_ENTRY_POINTS);
	spanbpf_runtime.elected_self_link = find_slot(NOTE_SELF_LINK);
	return true;
}

static bool is_linked_to_stay(const struct dl_phdr_info *object)
{
	const ElfW(Dyn) *entry = NULL;

	for (int index = 0; index < object->dlpi_phnum; index++)
		if (object->dlpi_phdr[index].p_type == PT_DYNAMIC)
			entry = (const ElfW(Dyn) *)(object->dlpi_addr +
						    object->dlpi_phdr[index].p_vaddr);
	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_FLAGS_1)
			return entry->d_un.d_val & DF_1_NODELETE;
	return false;
}

/* Sets the name only if dlclose could unload that library. */
static int find_own_library(struct dl_phdr_info *object, size_t size, void *result)
{
	uintptr_t address = (uintptr_t)&spanbpf_elected_slot - object->dlpi_addr;

	(void)size;
	for (int index = 0; index < object->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[index];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz) {
			*(const char **)result =
				is_linked_to_stay(object) ? NULL : object->dlpi_name;
			return 1;
		}
	}
	return 0;
}

/*
 * Threads and other copies now point into this copy, so dlclose must not unload it.
 * spanbpf-patch.so must not get as far as dlopen, which would run libc's constructor without the
 * program's arguments.
 */
static void stay_loaded(void)
{
	void *(*open_library)(const char *, int);
	const char *name = NULL;

	dl_iterate_phdr(find_own_library, &name);
	if (!name || !name[0] || !dlsym)
		return;
	open_library = (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
	if (open_library)
		open_library(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void spanbpf_become_elected(const struct runtime_copy *copy)
{
	stay_loaded();
	/* Releases: they pair with the acquire in is_filled. */
	__atomic_store_n(&spanbpf_elected_self_slot, copy->self_link, __ATOMIC_RELEASE);
	__atomic_store_n(&spanbpf_elected_fibers_slot, copy->fiber_entry_points, __ATOMIC_RELEASE);
	__atomic_store_n(&spanbpf_elected_slot, copy->entry_points, __ATOMIC_RELEASE);
}
