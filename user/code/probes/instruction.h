/* SPDX-License-Identifier: MIT */
/* What placing a uprobe or a patch needs to know of one of this machine's instructions. */
#ifndef SPANBPF_CODE_INSTRUCTION_H
#define SPANBPF_CODE_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INSTRUCTION_BYTES_MAX 15

enum flow {
	FLOW_ON,    /* continues at once, and moves the stack pointer by a known amount */
	FLOW_OTHER, /* may continue with the next instruction */
	FLOW_CALL,
	FLOW_JUMP, /* conditional or not */
	FLOW_JUMP_INDIRECT,
	FLOW_SWITCH, /* an indirect jump that is clearly through a table */
	FLOW_RETURN,
};

/* A word that an instruction copies into a register, by what its address counts from. */
enum load {
	LOAD_OTHER,
	LOAD_STACK,
	LOAD_FRAME,
	LOAD_LINK /* the return address, on a machine that keeps it in a register */
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a call or a jump; 0 if it is indirect */
	int64_t stack_change;
	enum flow flow;
	uint8_t length;
	bool can_be_probed, is_conditional, does_nothing;
	bool is_emulated;    /* otherwise the kernel single-steps it */
	bool adds_registers; /* such an addition comes before the jump of a switch */
	/* Only patches need the rest, and aarch64 has only `load`. */
	bool sets_frame_pointer;
	enum load load;
	int32_t load_offset;
	int32_t stack_rise;	/* of a pop or an addition, which stack_change leaves out */
	uint64_t taken_address; /* one in the same file that it puts in a register, or 0 */
};

/* False if the bytes are no instruction. `previous` may be NULL. */
bool instruction_decode(struct instruction *instruction, const uint8_t *bytes, size_t length,
			uint64_t address, const struct instruction *previous);

/* Where some bytes would lead if they were an instruction. This is a cheap guess. */
struct reference {
	uint64_t target; /* 0: nowhere */
	enum flow flow;	 /* FLOW_CALL, FLOW_JUMP, or FLOW_ON if it only takes the address */
};

struct reference instruction_guess_reference(const uint8_t *bytes, size_t length, uint64_t address);

#endif
