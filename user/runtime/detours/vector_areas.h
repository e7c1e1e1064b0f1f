/* SPDX-License-Identifier: MIT */
/*
 * Room to save the vector registers in, which a fiber's or a signal handler's small stack may not
 * have. Only calls.c includes this. An area whose user is left by longjmp stays taken; when all
 * are, the stack serves.
 */
#ifndef SPANBPF_RUNTIME_DETOURS_VECTOR_AREAS_H
#define SPANBPF_RUNTIME_DETOURS_VECTOR_AREAS_H

#include "runtime/detours/detour.h"
#include "runtime/state/compiler.h"

#include <spanbpf/key.h>

#ifdef VECTOR_AREA_BYTES

#define VECTOR_AREAS 64

struct vector_area {
	char registers[VECTOR_AREA_BYTES];
	bool is_taken;
} __attribute__((aligned(64)));

static struct vector_area vector_areas[VECTOR_AREAS];

/* Returns NULL if none is free. Threads start at different ones, so as to share no cache line. */
static inline struct vector_area *vector_area_take(void)
{
	uint64_t first = key_mix(thread_pointer());

	for (uint64_t step = 0; step < VECTOR_AREAS; step++) {
		struct vector_area *area = &vector_areas[(first + step) % VECTOR_AREAS];

		/* Acquire: pairs with the release in vector_area_give_back. */
		if (!LOAD(area->is_taken) &&
		    !__atomic_test_and_set(&area->is_taken, __ATOMIC_ACQUIRE))
			return area;
	}
	return NULL;
}

static inline void vector_area_give_back(struct vector_area *area)
{
	if (area)
		__atomic_clear(&area->is_taken, __ATOMIC_RELEASE);
}

#else

/* On aarch64 the registers are smaller, and always go on the stack. */
struct vector_area;
#define vector_area_take() NULL
#define vector_area_give_back(area) ((void)(area))

#endif
#endif
