/* SPDX-License-Identifier: MIT */
/*
 * -fpatchable-function-entry=7,5 puts five nops before a function and two at its entry. A patch
 * fills the five with a way to the runtime's detour, and turns the two into a jump back to that.
 *
 * Threads run through the entry meanwhile, and one may have stopped between its nops. So it is
 * changed one unit at a time, and each state is a harmless one. A unit is what a CPU fetches whole:
 * a byte on x86-64, and a word on aarch64. The second unit changes first, into something that does
 * nothing by itself. The first unit is then the switch.
 */
#ifndef SPANBPF_CODE_PATCHES_PADDING_H
#define SPANBPF_CODE_PATCHES_PADDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#define PADDING_UNIT_BYTES 1UL
#else
#define PADDING_UNIT_BYTES 4UL
#endif
#define PADDING_BYTES (5 * PADDING_UNIT_BYTES)
/* The padding, the 4 bytes that branch protection may put first in a function, and the entry. */
#define PADDING_SEEN_BYTES (PADDING_BYTES + 4 + 2 * PADDING_UNIT_BYTES)
#define PADDING_FLAG "-fpatchable-function-entry=7,5"

struct padding_patch {
	uint64_t function, entry; /* addresses in the process */
	uint8_t way[PADDING_BYTES];
	uint8_t on[2][PADDING_UNIT_BYTES], off[2][PADDING_UNIT_BYTES];
};

/* The runtime knows a patched function by the address at which it goes on. */
uint64_t padding_body(const struct padding_patch *patch);
/* `bytes` are the file's, from the padding on. Returns false if they are not such nops. */
bool padding_make(struct padding_patch *patch, const uint8_t bytes[PADDING_SEEN_BYTES],
		  uint64_t function, uint64_t detour);

#define PADDING_RELAY_BYTES 16
/* If the padding at an address cannot reach the detour, writes code that can and returns true. */
bool padding_needs_relay(uint64_t address, uint64_t detour, uint8_t relay[PADDING_RELAY_BYTES]);

/* Returns the slot of the GOT that the stub or the jump in these bytes goes through, or 0. */
#define PADDING_STUB_BYTES 16
uint64_t padding_slot_of_stub(const uint8_t bytes[PADDING_STUB_BYTES], uint64_t address);

#endif
