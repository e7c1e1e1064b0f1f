/* SPDX-License-Identifier: MIT */
/* C++'s new and delete, by their mangled names: jemalloc has its own, which bypass malloc. */
#include "interpose.h"

#include <stdlib.h>

/* These serve only a C program that has loaded C++ code. Being C, they cannot throw. */
static void *try_new(size_t bytes)
{
	return malloc(bytes ? bytes : 1);
}

static void *try_aligned_new(size_t bytes, size_t alignment)
{
	return aligned_alloc(alignment, bytes ? (bytes + alignment - 1) & -alignment : alignment);
}

static void *or_abort(void *block)
{
	if (!block)
		abort();
	return block;
}

static void *plain_new(size_t bytes)
{
	return or_abort(try_new(bytes));
}

static void *aligned_new(size_t bytes, size_t alignment)
{
	return or_abort(try_aligned_new(bytes, alignment));
}

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier, cert-dcl37-c,
 * cert-dcl51-cpp) */
#define NEW(name, fallback, parameters, ...)                  \
	EXPORT void *name parameters;                         \
	EXPORT void *name parameters                          \
	{                                                     \
		ALLOCATE(name, fallback, bytes, __VA_ARGS__); \
	}

#define DELETE(name, ...) RELEASER(name, free, __VA_ARGS__)

/* clang-format off */
#define OPERATORS(new, delete)                                                                     \
	NEW(new, plain_new, (size_t bytes), bytes)                                                 \
	NEW(new##RKSt9nothrow_t, try_new, (size_t bytes, void *tag), bytes, tag)                   \
	NEW(new##St11align_val_t, aligned_new, (size_t bytes, size_t align), bytes, align)         \
	NEW(new##St11align_val_tRKSt9nothrow_t, try_aligned_new,                                   \
	    (size_t bytes, size_t align, void *tag), bytes, align, tag)                            \
	DELETE(delete, (void *block), block)                                                       \
	DELETE(delete##m, (void *block, size_t bytes), block, bytes)                               \
	DELETE(delete##RKSt9nothrow_t, (void *block, void *tag), block, tag)                       \
	DELETE(delete##St11align_val_t, (void *block, size_t align), block, align)                 \
	DELETE(delete##mSt11align_val_t, (void *block, size_t bytes, size_t align),                \
	       block, bytes, align)                                                                \
	DELETE(delete##St11align_val_tRKSt9nothrow_t, (void *block, size_t align, void *tag),      \
	       block, align, tag)

OPERATORS(_Znwm, _ZdlPv) /* for one object */
OPERATORS(_Znam, _ZdaPv) /* for an array */
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
 */
