/* SPDX-License-Identifier: MIT */
/* The C allocation functions, and the link to the runtime. */
#include "interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

static const uint64_t idle_gate;
static int is_in_use(void);

__attribute__((used)) struct alloc_link alloc_link = { .gate = &idle_gate, .is_in_use = is_in_use };
DEFINE_NOTE(NOTE_ALLOC_LINK, alloc_link);

THREAD_LOCAL void *alloc_last_told;
THREAD_LOCAL int alloc_own_work;

/* A program written in C may load C++, which is then not among the libraries that follow this. */
static void *look_up_in_plugins(const char *name)
{
	void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
	void *function = library ? dlsym(library, name) : NULL;

	dlerror();
	return function;
}

/* In older versions of glibc dlsym allocates, and copes if it cannot. */
void *alloc_look_up(void **cache, const char *name, void *fallback)
{
	static THREAD_LOCAL volatile bool looking; /* dlsym is declared not to call back */
	int saved_errno = errno;
	void *function;

	if (looking)
		return fallback;
	alloc_own_work++;
	looking = true;
	function = dlsym(RTLD_NEXT, name);
	looking = false;
	function = function ? function : look_up_in_plugins(name);
	alloc_own_work--;
	function = function ? function : fallback;
	__atomic_store_n(cache, function, __ATOMIC_RELAXED);
	errno = saved_errno;
	return function;
}

static void *refuse(void)
{
	return NULL;
}

static int refuse_with_error(void)
{
	return ENOMEM;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORT void *malloc(size_t bytes)
{
	ALLOCATE(malloc, refuse, bytes, bytes);
}

EXPORT void *calloc(size_t count, size_t bytes)
{
	ALLOCATE(calloc, refuse, count * bytes, count, bytes);
}

EXPORT void *valloc(size_t bytes)
{
	ALLOCATE(valloc, refuse, bytes, bytes);
}

EXPORT void *memalign(size_t alignment, size_t bytes)
{
	ALLOCATE(memalign, refuse, bytes, alignment, bytes);
}

EXPORT void *aligned_alloc(size_t alignment, size_t bytes)
{
	ALLOCATE(aligned_alloc, refuse, bytes, alignment, bytes);
}

/* The old block is forgotten first, because another thread may get its address at once. */
EXPORT void *realloc(void *block, size_t bytes)
{
	alloc_tell_of_freeing(block);
	ALLOCATE(realloc, refuse, bytes, block, bytes);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes)
{
	int result;

	alloc_last_told = NULL;
	result = NEXT(posix_memalign, refuse_with_error)(block, alignment, bytes);
	if (result == 0 && alloc_is_watched())
		alloc_tell(*block, bytes);
	return result;
}

EXPORT void free(void *block)
{
	alloc_tell_of_freeing(block);
	NEXT(free, refuse)(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void ignore_allocation(void *block, size_t bytes)
{
	(void)block;
	(void)bytes;
}

static void ignore_freeing(void *block)
{
	(void)block;
}

/* Tests by allocating. The executable or an earlier library may have a malloc of its own. */
static int is_in_use(void)
{
	static const uint64_t trial_gate = 1;
	void *(*volatile allocate)(size_t) = malloc;
	void (*volatile release)(void *) = free;
	bool reached;
	void *block;

	alloc_link.allocated = ignore_allocation;
	alloc_link.freeing = ignore_freeing;
	__atomic_store_n(&alloc_link.gate, &trial_gate, __ATOMIC_RELEASE);
	block = allocate(1);
	reached = block && block == alloc_last_told;
	__atomic_store_n(&alloc_link.gate, &idle_gate, __ATOMIC_RELEASE);
	release(block);
	return reached;
}
