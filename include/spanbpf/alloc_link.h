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
#define NOTE_ALLOC_SERVICES 5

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

/* What the library does for the runtime. The first release's library has no such note. */
struct alloc_services {
	/*
	 * Gives an address in each function that has led to this allocation, from the innermost to
	 * the one whose frame has `mark`. Returns how many there are, at most NAME_STACK_FRAMES_MAX
	 * with any NAME_STACK_CUT.
	 */
	size_t (*take_stack)(uint64_t *addresses, uintptr_t mark);
	uint64_t hidden_libraries; /* how many were opened so that they call libc's allocator
				      directly */
};

#endif
