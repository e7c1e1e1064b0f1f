/* SPDX-License-Identifier: MIT */
/*
 * What the loader and spanbpf-patch.so say to each other under `run --patch`. The library asks at
 * the socket of `run` about one module at a time. The loader answers with the descriptor of a file
 * that holds a struct module_patches, or hangs up if that would be empty.
 */
#ifndef SPANBPF_PATCHES_H
#define SPANBPF_PATCHES_H

#include <spanbpf/frames.h>

/* A runtime that only announces itself sends 0 for its first byte. */
enum patch_message {
	PATCH_ASK_FIRST = 'P', /* the first question of a new program */
	PATCH_ASK,
	PATCH_FAILED,	   /* `failure` is an errno */
	PATCH_NOT_ELECTED, /* another copy of the runtime started first */
};

struct patch_request {
	uint8_t message;
	int32_t failure;
	uint64_t address; /* in the module's code */
};

/* What a patched entry is for. Only PATCH_CALL makes a span. */
enum patch_role {
	PATCH_CALL,
	PATCH_LOAD,   /* the dynamic linker has changed its list of modules */
	PATCH_CALLER, /* the function must see its real return address */
};

/* A patched function's site is like that of a hooked one, with these in its spare bits. */
#define SITE_ROLE(role) ((uint64_t)(role) << SITE_ADDRESS_BITS)
#define SITE_ROLE_MASK SITE_ROLE(7)
#define SITE_IN_LIBC SITE_ROLE(8) /* the runtime itself may call the function */

#define PATCH_JUMP_BYTES 5
#define PATCH_CODE_BYTES 72
#define PATCH_FIXUPS_MAX 6
#define PATCH_STEPS_MAX 8
/* In a thunk, the site lies this far before the function's moved instructions. */
#define PATCH_SITE_DISTANCE 20

struct patch {
	uint64_t site;
	uint8_t original[PATCH_JUMP_BYTES];
	/* The first instructions and a jump to the rest, as they would be at the entry itself. */
	uint8_t code[PATCH_CODE_BYTES], code_bytes;
	/* The offsets in `code` of the 32-bit distances that change when it moves. */
	uint8_t fixups[PATCH_FIXUPS_MAX], fixup_count;
	/* From offset `at` in `code`, a thread stands as at `origin` in the function, with more on
	 * its stack. */
	struct patch_step {
		uint8_t at, origin, pushed_bytes;
	} steps[PATCH_STEPS_MAX];
	uint8_t step_count;
};

struct address_range {
	uint64_t start, end;
};

static inline bool ranges_hold(const struct address_range *ranges, size_t count, uint64_t address)
{
	for (size_t index = 0; index < count; index++)
		if (address >= ranges[index].start && address < ranges[index].end)
			return true;
	return false;
}

#define GENERATED_RANGES_MAX 8

struct module_patches {
	/* The module's code that a language runtime has generated. Unused ranges are zeros. */
	struct address_range generated[GENERATED_RANGES_MAX];
	struct patch patches[];
};

#endif
