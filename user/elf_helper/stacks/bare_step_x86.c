/* SPDX-License-Identifier: MIT */
#include "elf_helper/stacks/bare_step.h"

#if defined(__x86_64__)
#include <ucontext.h>

#define PROGRAM_COUNTER 16
/* How far up a frame its return address is looked for. */
#define SEARCH_WORDS 1024
#define PROLOGUE_BYTES_MAX 64
/* With no symbols, a call is taken to be to this function if it goes at most this far before the
 * address. */
#define FUNCTION_BYTES_MAX 16384

static const unsigned char branch_target[] = { 0xf3, 0x0f, 0x1e, 0xfa }; /* endbr64 */

/* Returns the length of the call through a register or memory that starts at `code`, or 0. */
static size_t indirect_call_bytes(const unsigned char *code)
{
	unsigned int mode = code[1] >> 6, base = code[1] & 7;
	bool has_index = mode != 3 && base == 4;

	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return 0;
	base = has_index ? code[2] & 7 : base;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* `*target` is 0 unless the call is direct. */
static bool follows_call(struct code_map *map, uint64_t address, uint64_t *target)
{
	unsigned char bytes[CODE_BEFORE + CODE_AFTER];
	int32_t distance;

	*target = 0;
	if (!code_map_read(map, address, bytes))
		return false;
	memcpy(&distance, &bytes[CODE_BEFORE - 4], sizeof(distance));
	if (bytes[CODE_BEFORE - 5] == 0xe8)
		*target = address + (uint64_t)distance;
	for (size_t length = 2; !*target && length < CODE_BEFORE; length++)
		if (indirect_call_bytes(&bytes[CODE_BEFORE - length]) == length)
			return true;
	return *target;
}

bool is_return_address(struct code_map *map, uint64_t address)
{
	uint64_t target;

	return follows_call(map, address, &target);
}

static bool starts_with(struct code_map *map, uint64_t address, const void *code, size_t size)
{
	unsigned char bytes[CODE_BEFORE + CODE_AFTER];

	return code_map_read(map, address, bytes) && memcmp(&bytes[CODE_BEFORE], code, size) == 0;
}

bool is_signal_return(struct code_map *map, uint64_t address)
{
	return starts_with(map, address, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9) ||
	       starts_with(map, address, "\xb8\x0f\0\0\0\x0f\x05", 7);
}

enum step_result signal_step(struct frame *frame)
{
	static const uint8_t saved_as[FRAME_REGISTERS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP
	};
	uint64_t saved = frame->registers[STACK_POINTER] + offsetof(ucontext_t, uc_mcontext.gregs);

	for (int number = 0; number < FRAME_REGISTERS; number++)
		if (!frame_read(frame, saved + saved_as[number] * sizeof(uint64_t),
				&frame->registers[number]))
			return STEP_FAILED;
	frame->address = frame->registers[PROGRAM_COUNTER];
	frame->is_interrupted = true;
	return STEP_DONE;
}

static enum step_result return_through(struct frame *frame, uint64_t slot)
{
	if (!frame_read(frame, slot, &frame->address))
		return frame_explain_failure(frame);
	frame->registers[STACK_POINTER] = slot + sizeof(uint64_t);
	frame->registers[PROGRAM_COUNTER] = frame->address;
	frame->is_interrupted = false;
	return STEP_DONE;
}

static enum step_result follow_frame_pointer(struct frame *frame)
{
	uint64_t record = frame->registers[FRAME_POINTER];

	if (record < frame->registers[STACK_POINTER] || record % sizeof(uint64_t))
		return STEP_FAILED;
	frame_read(frame, record, &frame->registers[FRAME_POINTER]);
	frame->is_in_chain = true;
	return return_through(frame, record + sizeof(uint64_t));
}

/* Returns the address of the function's `push %rbp`, if it goes on to set a frame pointer; or 0. */
static uint64_t find_prologue(struct code_map *map, uint64_t start)
{
	start += starts_with(map, start, branch_target, sizeof(branch_target))
			 ? sizeof(branch_target)
			 : 0;
	return starts_with(map, start, "\x55\x48\x89\xe5", 4) ||
			       starts_with(map, start, "\x55\x48\x8b\xec", 4)
		       ? start
		       : 0;
}

/* A stub jumps through the GOT. mold's sets a register first. */
static bool is_stub(struct code_map *map, uint64_t address)
{
	address += starts_with(map, address, branch_target, sizeof(branch_target))
			   ? sizeof(branch_target)
			   : 0;
	address += starts_with(map, address, "\x41\xbb", 2) ? 6 : 0;
	return starts_with(map, address, "\xff\x25", 2) ||
	       starts_with(map, address, "\xf2\xff\x25", 3);
}

/* Whether a call to `target` is certain, or else likely, to be the one that made the frame. */
static bool is_call_of(struct code_map *map, uint64_t target, uint64_t start, uint64_t address)
{
	if (start && target <= start)
		return target == start;
	return address - target < FUNCTION_BYTES_MAX && !code_map_rules(map, target);
}

/*
 * Goes up the stack to a call of this very function. The stack also has return addresses that are
 * left from earlier calls, so a call through a pointer or a stub counts only at the very top. A
 * stack with no return address left has reached its end.
 */
static enum step_result search_stack(struct frame *frame, struct code_map *map, uint64_t start)
{
	uint64_t top = frame->registers[STACK_POINTER], word, target;
	bool has_seen_call = false;

	for (uint64_t slot = top; slot < top + SEARCH_WORDS * sizeof(word); slot += sizeof(word)) {
		if (!frame_read(frame, slot, &word))
			return has_seen_call ? STEP_FAILED : frame_explain_failure(frame);
		if (!follows_call(map, word, &target))
			continue;
		if (target && is_call_of(map, target, start, frame->address))
			return slot == frame->registers[FRAME_POINTER] + sizeof(word)
				       ? follow_frame_pointer(frame)
				       : return_through(frame, slot);
		if (slot == top && frame->is_interrupted && (!target || is_stub(map, target)))
			return return_through(frame, slot);
		has_seen_call = true;
	}
	return STEP_FAILED;
}

/* A compiler may put other instructions before and between the two that set a frame pointer. */
static bool sets_frame_pointer(struct code_map *map, uint64_t start, uint64_t address)
{
	bool has_pushed = false;

	for (uint64_t at = start; start && at < start + PROLOGUE_BYTES_MAX && at < address; at++) {
		if (has_pushed && starts_with(map, at, "\x48\x89\xe5", 3))
			return true;
		has_pushed |= starts_with(map, at, "\x55", 1);
	}
	return false;
}

/*
 * If this function keeps no frame pointer, the register is an outer function's, and following it
 * would leave frames out. Their return addresses would then be below the record that it points to.
 */
static bool is_own_frame_pointer(struct frame *frame, struct code_map *map, bool is_in_chain)
{
	uint64_t top = frame->registers[STACK_POINTER], record = frame->registers[FRAME_POINTER],
		 word;

	if (record - top >= SEARCH_WORDS * sizeof(word))
		return false;
	for (uint64_t slot = top; slot <= record; slot += sizeof(word))
		if (!frame_read(frame, slot, &word) || is_return_address(map, word))
			return false;
	return frame_read(frame, record + sizeof(word), &word) &&
	       (is_in_chain || is_return_address(map, word));
}

/* JIT compilers that write a map of their code keep frame pointers, but not in every leaf. */
static enum step_result step_from_generated_code(struct frame *frame, struct code_map *map)
{
	uint64_t top = frame->registers[STACK_POINTER], word;

	if (frame->is_interrupted && frame_read(frame, top, &word) && is_return_address(map, word))
		return return_through(frame, top);
	return follow_frame_pointer(frame) == STEP_DONE ? STEP_DONE : STEP_FAILED;
}

enum step_result bare_step(struct frame *frame, struct code_map *map)
{
	unsigned char bytes[CODE_BEFORE + CODE_AFTER];
	uint64_t top = frame->registers[STACK_POINTER], start, prologue;
	bool is_in_chain = frame->is_in_chain;
	enum step_result result;

	frame->is_in_chain = false;
	if (!code_map_read(map, frame->address, bytes))
		return step_from_generated_code(frame, map);
	if (frame->is_interrupted && (bytes[CODE_BEFORE] == 0xc3 || is_stub(map, frame->address)))
		return return_through(frame, top);
	start = code_map_function_start(map, frame->address - !frame->is_interrupted);
	prologue = start ? find_prologue(map, start) : 0;
	if (frame->address == start || frame->address == prologue)
		return return_through(frame, top);
	if (prologue && frame->address == prologue + 1)
		return return_through(frame, top + sizeof(uint64_t));
	if (prologue || (is_in_chain && is_own_frame_pointer(frame, map, true)))
		return follow_frame_pointer(frame);
	result = search_stack(frame, map, start);
	if (result == STEP_FAILED && (sets_frame_pointer(map, start, frame->address) ||
				      is_own_frame_pointer(frame, map, false)))
		return follow_frame_pointer(frame);
	return result;
}
#endif
