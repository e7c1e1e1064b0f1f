/* SPDX-License-Identifier: MIT */
#include "code/patches/padding.h"

#if defined(__x86_64__)

#include <string.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define OPCODE_CALL 0xe8
#define OPCODE_SHORT_JUMP 0xeb
#define REACH_BYTES (1ULL << 30)

uint64_t padding_body(const struct padding_patch *patch)
{
	return patch->entry + 2;
}

/*
 * The jump's distance is -7, or -11 after an endbr64. Those bytes are also the instructions stc and
 * cmc, which change only a flag that no function is passed.
 */
bool padding_make(struct padding_patch *patch, const uint8_t bytes[PADDING_SEEN_BYTES],
		  uint64_t function, uint64_t detour)
{
	size_t skipped = memcmp(bytes + PADDING_BYTES, ENDBR64, 4) == 0 ? 4 : 0;
	const uint8_t *entry = bytes + PADDING_BYTES + skipped;
	uint32_t distance = (uint32_t)(detour - function);

	*patch = (struct padding_patch){ .function = function,
					 .entry = function + skipped,
					 .way = { OPCODE_CALL },
					 .on = { { OPCODE_SHORT_JUMP },
						 { (uint8_t)(0 - PADDING_BYTES - skipped - 2) } },
					 .off = { { entry[0] }, { entry[1] } } };
	memcpy(patch->way + 1, &distance, sizeof(distance));
	return memcmp(bytes, "\x90\x90\x90\x90\x90", PADDING_BYTES) == 0 &&
	       (memcmp(entry, "\x90\x90", 2) == 0 || memcmp(entry, "\x66\x90", 2) == 0);
}

/* The relay is `jmp *2(%rip)`, two spare bytes, and the address. */
bool padding_needs_relay(uint64_t address, uint64_t detour, uint8_t relay[PADDING_RELAY_BYTES])
{
	static const uint8_t jump[] = { 0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc };

	memcpy(relay, jump, sizeof(jump));
	memcpy(relay + sizeof(jump), &detour, sizeof(detour));
	return detour - address + REACH_BYTES >= 2 * REACH_BYTES;
}

/* `jmp *DISTANCE(%rip)` may come after an endbr64 and a prefix. */
uint64_t padding_slot_of_stub(const uint8_t bytes[PADDING_STUB_BYTES], uint64_t address)
{
	size_t start = memcmp(bytes, ENDBR64, 4) == 0 ? 4 : 0;
	int32_t distance;

	start += bytes[start] == 0xf2;
	memcpy(&distance, bytes + start + 2, sizeof(distance));
	return memcmp(bytes + start, "\xff\x25", 2) == 0 ? address + start + 6 + (uint64_t)distance
							 : 0;
}

#endif
