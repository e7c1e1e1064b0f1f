/* SPDX-License-Identifier: MIT */
/* Each instruction is one word. Only branches are decoded, because a probe is never moved here. */
#include "code/probes/instruction.h"

#if defined(__aarch64__)

#include <string.h>

#define WORD_BYTES 4
#define WORD_NOP 0xd503201f
/* Compilers use it to strip the signature from the result of __builtin_return_address. */
#define WORD_XPACLRI 0xd50320ff

/* A signed count of words, in `bits` bits from bit `first`. */
static uint64_t target_of(uint32_t word, int first, int bits, uint64_t address)
{
	int64_t words = (int64_t)((uint64_t)word << (64 - first - bits)) >> (64 - bits);

	return address + (uint64_t)(words * WORD_BYTES);
}

bool instruction_decode(struct instruction *instruction, const uint8_t *bytes, size_t length,
			uint64_t address, const struct instruction *previous)
{
	uint32_t word;

	(void)previous;
	if (length < WORD_BYTES || address % WORD_BYTES)
		return false;
	memcpy(&word, bytes, sizeof(word));
	*instruction = (struct instruction){ .address = address,
					     .length = WORD_BYTES,
					     .flow = FLOW_JUMP,
					     .can_be_probed = true,
					     .is_conditional = (word & 0x7c000000) != 0x14000000,
					     .does_nothing = word == WORD_NOP,
					     .load = word == WORD_XPACLRI ? LOAD_LINK : LOAD_OTHER,
					     .is_emulated = true };
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		instruction->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		instruction->target = target_of(word, 0, 26, address);
	} else if ((word & 0xff000000) == 0x54000000 ||
		   (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		instruction->target = target_of(word, 5, 19, address);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		instruction->target = target_of(word, 5, 14, address);
	} else if ((word & 0xfe9f0000) ==
		   0xd61f0000) { /* br, blr, ret, with any pointer authentication */
		static const enum flow flows[] = { FLOW_JUMP_INDIRECT, FLOW_CALL, FLOW_RETURN,
						   FLOW_OTHER };

		instruction->flow = flows[word >> 21 & 3];
		instruction->can_be_probed = !(word & 0xfc00);
	} else {
		instruction->flow = FLOW_OTHER;
		instruction->is_emulated = false;
	}
	return true;
}

/* Finds only calls. A `ret` is cheap to probe here, so no other reference matters. */
struct reference instruction_guess_reference(const uint8_t *bytes, size_t length, uint64_t address)
{
	struct instruction instruction;
	bool is_call = instruction_decode(&instruction, bytes, length, address, NULL) &&
		       instruction.flow == FLOW_CALL;

	return (struct reference){ is_call ? instruction.target : 0, FLOW_CALL };
}

#endif
