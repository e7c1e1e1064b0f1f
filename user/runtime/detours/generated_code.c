/* SPDX-License-Identifier: MIT */
#include "runtime/detours/generated_code.h"

#include "runtime/state/compiler.h"

#include <dlfcn.h>

/* When these are used up, the oldest makes room. Its module has probably been unloaded. */
static struct address_range ranges[4 * GENERATED_RANGES_MAX];
static size_t ranges_added;

#define RANGES (sizeof(ranges) / sizeof(*ranges))

/* glibc before 2.35 has no search that is safe in a signal handler. */
static bool is_outside_modules(uintptr_t address)
{
#ifdef DLFO_EH_SEGMENT_TYPE
#pragma weak _dl_find_object
	struct dl_find_object found;

	return _dl_find_object && _dl_find_object((void *)address, &found) != 0;
#else
	(void)address;
	return false;
#endif
}

bool spanbpf_is_generated_code(uintptr_t address)
{
	return ranges_hold(ranges, lower(ranges_added, RANGES), address) ||
	       is_outside_modules(address);
}

void spanbpf_add_generated_code(struct address_range range)
{
	ranges[ranges_added++ % RANGES] = range;
}
