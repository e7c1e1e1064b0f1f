/* SPDX-License-Identifier: MIT */
#include "code/patches/padding.h"

#if defined(__aarch64__)

#include <string.h>

#define WORD_NOP 0xd503201fU
#define WORD_BTI_C 0xd503245fU
#define WORD_BRANCH 0x14000000U
#define WORD_ADR_X17 0x10000011U
#define WORD_LOAD_X16_FROM_8_ON 0x58000050U
#define WORD_BRANCH_TO_X16 0xd61f0200U

uint64_t padding_body(const struct padding_patch *patch)
{
	return patch->entry + PADDING_UNIT_BYTES;
}

/*
 * The second word becomes a place where branch protection lets the detour's call land. It stays so,
 * because a thread may be on its way there at any time.
 */
bool padding_make(struct padding_patch *patch, const uint8_t bytes[PADDING_SEEN_BYTES],
		  uint64_t function, uint64_t detour)
{
	uint32_t words[PADDING_SEEN_BYTES / 4], entry, nops = 0;

	memcpy(words, bytes, sizeof(words));
	entry = words[5] == WORD_BTI_C ? 6 : 5;
	for (uint32_t index = 0; index < entry + 2; index++)
		nops += words[index] == WORD_NOP;
	*patch = (struct padding_patch){ .function = function,
					 .entry = function + 4UL * (entry - 5) };
	memcpy(patch->way,
	       (uint32_t[]){ WORD_ADR_X17 | (entry + 1) << 5, WORD_LOAD_X16_FROM_8_ON,
			     WORD_BRANCH_TO_X16, (uint32_t)detour, (uint32_t)(detour >> 32) },
	       sizeof(patch->way));
	memcpy(patch->on, (uint32_t[]){ WORD_BRANCH | (-entry & 0x3ffffff), WORD_BTI_C },
	       sizeof(patch->on));
	memcpy(patch->off, (uint32_t[]){ WORD_NOP, WORD_BTI_C }, sizeof(patch->off));
	return nops == 7;
}

/* The padding has room for a whole address. */
bool padding_needs_relay(uint64_t address, uint64_t detour, uint8_t relay[PADDING_RELAY_BYTES])
{
	(void)address;
	(void)detour;
	(void)relay;
	return false;
}

/* A stub starts with `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`, perhaps after a bti. */
uint64_t padding_slot_of_stub(const uint8_t bytes[PADDING_STUB_BYTES], uint64_t address)
{
	uint32_t words[PADDING_STUB_BYTES / 4], *stub = words;
	int64_t pages;

	memcpy(words, bytes, sizeof(words));
	stub += words[0] == WORD_BTI_C;
	if ((stub[0] & 0x9f00001f) != 0x90000010 || (stub[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (int32_t)((stub[0] >> 5 << 2 | (stub[0] >> 29 & 3)) << 11) >> 11;
	return ((address + 4 * (uint64_t)(stub - words)) & ~0xfffULL) + (uint64_t)pages * 4096 +
	       8UL * (stub[1] >> 10 & 0xfff);
}

#endif
