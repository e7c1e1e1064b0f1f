/* SPDX-License-Identifier: MIT */
#include "patch/thunks.h"

#if defined(__x86_64__)

#include "runtime/detours/detour.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE_BYTES 4096UL
#define SEARCH_STEP_BYTES (1UL << 20)
/* With a module of up to this size, every 32-bit distance is in reach. */
#define REACH_BYTES (1UL << 30)
#define OPCODE_JUMP 0xe9
#define FIRST_THUNK 16 /* the address of the detour comes before it */

/* The moved instructions follow it. */
struct __attribute__((packed)) thunk {
	uint64_t body, site;
	uint8_t push_body[2];
	int32_t to_body;
	uint8_t jump_to_detour[2];
	int32_t to_detour;
};

_Static_assert(sizeof(struct thunk) - offsetof(struct thunk, site) == PATCH_SITE_DISTANCE,
	       "the detour finds the site there");

static size_t bytes_of(const struct patch *patch)
{
	return (sizeof(struct thunk) + patch->code_bytes + 15) & ~15UL;
}

/* The space below comes first, as the heap grows into that above an executable. */
static char *map_near(uintptr_t start, size_t bytes)
{
	for (size_t gap = bytes; gap < 2 * REACH_BYTES; gap += SEARCH_STEP_BYTES) {
		uintptr_t wanted = gap < REACH_BYTES ? start - gap : start + 2 * REACH_BYTES - gap;
		char *memory = mmap((void *)wanted, bytes, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

		if (memory != MAP_FAILED)
			return memory;
	}
	return NULL;
}

static uint8_t *entry_of(const struct patch *patch)
{
	return (uint8_t *)site_function((const struct spanbpf_site *)patch->site);
}

static void write_thunk(char *place, const char *detour_pointer, const struct patch *patch)
{
	char *body = place + sizeof(struct thunk);
	struct thunk thunk = { (uintptr_t)body, patch->site,
			       { 0xff, 0x35 },	-(int32_t)offsetof(struct thunk, jump_to_detour),
			       { 0xff, 0x25 },	(int32_t)(detour_pointer - body) };

	memcpy(place, &thunk, sizeof(thunk));
	memcpy(body, patch->code, patch->code_bytes);
	for (int fixup = 0; fixup < patch->fixup_count; fixup++) {
		uint32_t distance;

		memcpy(&distance, body + patch->fixups[fixup], sizeof(distance));
		distance -= (uint32_t)((uintptr_t)body - (uintptr_t)entry_of(patch));
		memcpy(body + patch->fixups[fixup], &distance, sizeof(distance));
	}
}

/* One store changes the entry, and the function may be one that copies memory. */
static int write_jump(const struct patched_module *module, const struct patch *patch,
		      const char *thunk)
{
	uint8_t *entry = entry_of(patch);
	uint32_t distance = (uint32_t)((uintptr_t)thunk + offsetof(struct thunk, push_body) -
				       (uintptr_t)entry - PATCH_JUMP_BYTES);
	uint64_t word;

	if ((uintptr_t)entry < module->code_start ||
	    (uintptr_t)entry + sizeof(word) > module->code_end)
		return ERANGE;
	if (memcmp(entry, patch->original, PATCH_JUMP_BYTES) != 0)
		return EBUSY;
	memcpy(&word, entry, sizeof(word));
	word = (word & ~0ULL << 8 * PATCH_JUMP_BYTES) | (uint64_t)distance << 8 | OPCODE_JUMP;
	__asm__ __volatile__("movq %1, (%0)" : : "r"(entry), "r"(word) : "memory");
	return 0;
}

int spanbpf_apply_patches(struct patched_module *module)
{
	const struct patch *patches = module->answer->patches;
	size_t count = module->patch_count, bytes = FIRST_THUNK,
	       code_bytes = module->code_end - module->code_start;
	int failure = 0;
	char *thunks;

	for (size_t index = 0; index < count; index++)
		bytes += bytes_of(&patches[index]);
	module->thunk_bytes = (bytes + PAGE_BYTES - 1) & -PAGE_BYTES;
	module->thunks = thunks = module->code_end - module->start < REACH_BYTES / 2
					  ? map_near(module->start, module->thunk_bytes)
					  : NULL;
	if (!thunks)
		return ENOMEM;
	*(uintptr_t *)thunks = (uintptr_t)spanbpf_detour_of_thunk;
	for (size_t index = 0, at = FIRST_THUNK; index < count; at += bytes_of(&patches[index++]))
		write_thunk(thunks + at, thunks, &patches[index]);
	if (mprotect(thunks, module->thunk_bytes, PROT_READ | PROT_EXEC) != 0 ||
	    mprotect((void *)module->code_start, code_bytes, PROT_READ | PROT_WRITE | PROT_EXEC) !=
		    0)
		return errno;
	for (size_t index = 0, at = FIRST_THUNK; index < count; at += bytes_of(&patches[index++])) {
		int result = write_jump(module, &patches[index], thunks + at);

		failure = result ? result : failure;
	}
	mprotect((void *)module->code_start, code_bytes, PROT_READ | PROT_EXEC);
	return failure;
}

static struct origin origin_in_thunk(const struct patch *patch, size_t offset)
{
	struct patch_step last = { .pushed_bytes = offset == offsetof(struct thunk, jump_to_detour)
							   ? sizeof(uint64_t)
							   : 0 };

	for (int index = 0; index < patch->step_count; index++)
		if (offset >= sizeof(struct thunk) + patch->steps[index].at)
			last = patch->steps[index];
	return (struct origin){ (uintptr_t)entry_of(patch) + last.origin, last.pushed_bytes };
}

bool spanbpf_find_origin_in(const struct patched_module *module, uintptr_t address,
			    struct origin *origin)
{
	size_t offset = address - (uintptr_t)module->thunks - FIRST_THUNK;

	if (!module->thunks || offset >= module->thunk_bytes - FIRST_THUNK)
		return false;
	for (size_t index = 0; index < module->patch_count; index++) {
		const struct patch *patch = &module->answer->patches[index];

		if (offset < bytes_of(patch)) {
			*origin = origin_in_thunk(patch, offset);
			return true;
		}
		offset -= bytes_of(patch);
	}
	return false;
}

#endif
