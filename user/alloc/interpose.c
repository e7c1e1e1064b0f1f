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
__attribute__((used)) struct alloc_services alloc_services = { .take_stack = alloc_take_stack };
DEFINE_NOTE(NOTE_ALLOC_SERVICES, alloc_services);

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

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses,
 * bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
/* glibc has a second name for each of these, which a program's own wrapper of malloc calls. */
/* clang-format off */
#define FUNCTIONS(prefix)                                                                          \
	ALLOCATOR(prefix##malloc, (size_t bytes), bytes, bytes)                                    \
	ALLOCATOR(prefix##calloc, (size_t count, size_t bytes), count * bytes, count, bytes)       \
	ALLOCATOR(prefix##valloc, (size_t bytes), bytes, bytes)                                    \
	ALLOCATOR(prefix##pvalloc, (size_t bytes), bytes, bytes)                                   \
	ALLOCATOR(prefix##memalign, (size_t alignment, size_t bytes), bytes, alignment, bytes)     \
	REALLOCATOR(prefix##realloc)                                                               \
	RELEASER(prefix##free, refuse, (void *block), block)
/* clang-format on */

#define ALLOCATOR(name, parameters, bytes, ...)             \
	EXPORT void *name parameters;                       \
	EXPORT void *name parameters                        \
	{                                                   \
		ALLOCATE(name, refuse, bytes, __VA_ARGS__); \
	}

/* The old block is forgotten first, because another thread may get its address at once. */
#define REALLOCATOR(name)                                    \
	EXPORT void *name(void *block, size_t bytes);        \
	EXPORT void *name(void *block, size_t bytes)         \
	{                                                    \
		alloc_tell_of_freeing(block);                \
		ALLOCATE(name, refuse, bytes, block, bytes); \
	}

/* clang-format off */
FUNCTIONS()
FUNCTIONS(__libc_)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t bytes), bytes, alignment, bytes)
RELEASER(free_sized, free, (void *block, size_t bytes), block, bytes)
RELEASER(free_aligned_sized, free, (void *block, size_t align, size_t bytes), block, align, bytes)
/* clang-format on */

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes)
{
	int result;

	alloc_last_told = NULL;
	result = NEXT(posix_memalign, refuse_with_error)(block, alignment, bytes);
	if (result == 0 && alloc_is_watched())
		alloc_tell(*block, bytes);
	return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses,
 * bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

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
