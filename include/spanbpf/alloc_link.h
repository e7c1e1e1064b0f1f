/* SPDX-License-Identifier: MIT */
/*
 * How libspanbpf_alloc tells the runtime of allocations. Neither may see the other's symbols, so
 * the library leaves an ELF note that points to this, and the runtime fills it in as it starts.
 */
#ifndef SPANBPF_ALLOC_LINK_H
#define SPANBPF_ALLOC_LINK_H

#include <stddef.h>
#include <stdint.h>

#define NOTE_NAME "spanbpf"
#define NOTE_ENTRY_POINTS 1
#define NOTE_ALLOC_LINK 2
#define NOTE_FIBER_ENTRY_POINTS 3
#define NOTE_SELF_LINK 4

/* clang-format off */
#define DEFINE_NOTE(type, symbol)                               \
	__asm__(".pushsection .note.spanbpf,\"a\",%note\n"      \
		".balign 4\n"                                   \
		".4byte 8, 4, " NOTE_TEXT(type) "\n"            \
		".asciz \"" NOTE_NAME "\"\n"                    \
		".4byte " #symbol " - .\n"                      \
		".popsection\n")
/* clang-format on */
#define NOTE_TEXT(type) #type

struct alloc_link {
	/* The hooks are called while this word is not 0. Stored after them, with release. */
	const volatile uint64_t *gate;
	void (*allocated)(void *block, size_t bytes);
	void (*freeing)(void *block);
	/*
	 * The library sets this. It returns whether the program really uses the library's malloc.
	 */
	int (*is_in_use)(void);
};

#endif
