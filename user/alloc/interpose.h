/* SPDX-License-Identifier: MIT */
/*
 * libspanbpf_alloc stands in front of the program's allocator, whichever that is, and tells the
 * runtime of each call while a loader is attached.
 */
#ifndef SPANBPF_ALLOC_INTERPOSE_H
#define SPANBPF_ALLOC_INTERPOSE_H

#include <spanbpf/alloc_link.h>
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#pragma GCC visibility push(hidden)
extern struct alloc_link alloc_link;
extern struct alloc_services alloc_services;
/*
 * An allocator's functions call each other through ours, and this keeps a block from counting
 * twice.
 */
extern THREAD_LOCAL void *alloc_last_told;
/* Above 0 while the dynamic linker allocates on our behalf. */
extern THREAD_LOCAL int alloc_own_work;

/* The function of that name that the program would have called, or else `fallback`. */
void *alloc_look_up(void **cache, const char *name, void *fallback) __attribute__((cold));
size_t alloc_take_stack(uint64_t *addresses, uintptr_t mark);
#pragma GCC visibility pop

/* Relaxed: every thread finds the same function. */
#define NEXT(name, fallback)                                                                   \
	({                                                                                     \
		static void *cache;                                                            \
		void *found = __atomic_load_n(&cache, __ATOMIC_RELAXED);                       \
		(__typeof__(&(name)))(found ? found : alloc_look_up(&cache, #name, fallback)); \
	})

/* Acquire: pairs with the runtime's release, after it has set the hooks. */
static inline bool alloc_is_watched(void)
{
	return __builtin_expect(*__atomic_load_n(&alloc_link.gate, __ATOMIC_ACQUIRE) != 0, 0);
}

static inline void *alloc_tell(void *block, size_t bytes)
{
	if (block && block != alloc_last_told && !alloc_own_work)
		alloc_link.allocated(block, bytes);
	alloc_last_told = block;
	return block;
}

static inline void alloc_tell_of_freeing(void *block)
{
	if (block && alloc_is_watched())
		alloc_link.freeing(block);
}

/* With no loader attached this is a tail call. Nothing is held across the call, which may throw. */
#define ALLOCATE(name, fallback, bytes, ...)                     \
	do {                                                     \
		__typeof__(&(name)) next = NEXT(name, fallback); \
		if (!alloc_is_watched())                         \
			return next(__VA_ARGS__);                \
		alloc_last_told = NULL;                          \
		return alloc_tell(next(__VA_ARGS__), bytes);     \
	} while (0)

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is a list */
#define RELEASER(name, fallback, parameters, ...)  \
	EXPORT void name parameters;               \
	EXPORT void name parameters                \
	{                                          \
		alloc_tell_of_freeing(block);      \
		NEXT(name, fallback)(__VA_ARGS__); \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
