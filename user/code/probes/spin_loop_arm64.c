/* SPDX-License-Identifier: MIT */
/* Only the hints and the load that acquires a lock are recognized here. */
#include "code/probes/spin_loop.h"

#if defined(__aarch64__)

#include "code/probes/instruction.h"

#include <string.h>

#define WORD_BYTES 4
#define LOOP_BYTES_MAX 32

/* yield, wfe, isb or ldaxr */
static bool is_for_spinning(uint32_t word)
{
	return word == 0xd503203f || word == 0xd503205f || word == 0xd5033fdf ||
	       (word & 0x3ffffc00) == 0x085ffc00;
}

static bool has_hint(const uint8_t *code, size_t first, size_t last)
{
	for (uint32_t word; first <= last; first += WORD_BYTES) {
		memcpy(&word, code + first, sizeof(word));
		if (is_for_spinning(word))
			return true;
	}
	return false;
}

bool spin_loop_is_at(const uint8_t *code, size_t length, size_t offset)
{
	struct instruction last;

	for (size_t end = offset; end < length && end < offset + LOOP_BYTES_MAX;
	     end += WORD_BYTES) {
		if (!instruction_decode(&last, code + end, length - end, end, NULL) ||
		    last.flow == FLOW_CALL || last.flow == FLOW_RETURN)
			return false;
		if (last.flow == FLOW_JUMP && last.target <= offset &&
		    end - last.target < LOOP_BYTES_MAX)
			return has_hint(code, last.target, end);
	}
	return false;
}

#endif
