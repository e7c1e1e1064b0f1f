/* SPDX-License-Identifier: MIT */
/*
 * Counts the libraries whose allocations cannot be seen. The dynamic linker searches on behalf of
 * the module that its return address is in, so each function here must end in a tail call.
 */
#include "interpose.h"

#include <dlfcn.h>

static void *refuse(void)
{
	return NULL;
}

/* Relaxed: a plain counter. */
static void count_hidden(bool is_hidden, int flags)
{
	if (is_hidden && !(flags & RTLD_NOLOAD))
		__atomic_fetch_add(&alloc_services.hidden_libraries, 1, __ATOMIC_RELAXED);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORT void *dlopen(const char *path, int flags)
{
	count_hidden(flags & RTLD_DEEPBIND, flags);
	return NEXT(dlopen, refuse)(path, flags);
}

EXPORT void *dlmopen(Lmid_t list, const char *path, int flags)
{
	count_hidden(list != LM_ID_BASE || (flags & RTLD_DEEPBIND), flags);
	return NEXT(dlmopen, refuse)(list, path, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
