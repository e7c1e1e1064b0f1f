/* SPDX-License-Identifier: MIT */
/* The registers of one frame of a stack, and the copy of the stack that they lead through. */
#ifndef SPANBPF_ELF_HELPER_STACKS_FRAME_H
#define SPANBPF_ELF_HELPER_STACKS_FRAME_H

#include "code/helper/protocol.h"

#include <stdbool.h>
#include <string.h>

/* Registers are numbered as in DWARF. */
#if defined(__x86_64__)
#define FRAME_REGISTERS 17
#define FRAME_POINTER 6
#define STACK_POINTER 7
#else
#define FRAME_REGISTERS 32
#define FRAME_POINTER 29
#define LINK_REGISTER 30
#define STACK_POINTER 31
#endif

struct frame {
	const struct stack_event *copy;
	uint64_t registers[FRAME_REGISTERS];
	uint64_t address;
	bool is_interrupted; /* `address` is that of the next instruction, and not a return address
			      */
	bool is_in_chain;    /* code with no table has led here by its frame pointer */
	bool ran_off;	     /* something past the end of the copy was needed */
};

/* How an attempt to move from a frame to its caller's went. */
enum step_result {
	STEP_DONE,
	STEP_LAST, /* it has no caller, or the copy ends there */
	STEP_FAILED
};

#define FRAME_BYTES_MAX (1ULL << 30)

static inline bool frame_read(struct frame *frame, uint64_t address, uint64_t *word)
{
	const struct stack_event *copy = frame->copy;
	uint64_t offset = address - copy->registers[REGISTER_STACK_POINTER];

	if (offset >= copy->bytes || copy->bytes - offset < sizeof(*word)) {
		frame->ran_off = offset < FRAME_BYTES_MAX;
		return false;
	}
	memcpy(word, copy->stack + offset, sizeof(*word));
	return true;
}

/* A copy that is not cut ends in the frame of the innermost span, or at the top of the stack. */
static inline enum step_result frame_explain_failure(const struct frame *frame)
{
	return frame->ran_off && !frame->copy->is_cut ? STEP_LAST : STEP_FAILED;
}

#endif
