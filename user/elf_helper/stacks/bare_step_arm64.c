/* SPDX-License-Identifier: MIT */
#include "elf_helper/stacks/bare_step.h"

#if defined(__aarch64__)
#include <signal.h>
#include <ucontext.h>

#define ADDRESS_MASK ((1ULL << 48) - 1)
#define LEAF_BYTES_MAX 4096

static bool read_instructions(struct code_map *map, uint64_t address,
			      uint32_t words[(CODE_BEFORE + CODE_AFTER) / 4])
{
	return address % 4 == 0 && code_map_read(map, address, (unsigned char *)words);
}

/* bl, and blr with or without a signature. */
bool is_return_address(struct code_map *map, uint64_t address)
{
	uint32_t words[(CODE_BEFORE + CODE_AFTER) / 4];

	return read_instructions(map, address, words) &&
	       ((words[1] & 0xfc000000) == 0x94000000 || (words[1] & 0xfefff000) == 0xd63f0000);
}

/* mov x8, #SYS_rt_sigreturn; svc #0 */
bool is_signal_return(struct code_map *map, uint64_t address)
{
	uint32_t words[(CODE_BEFORE + CODE_AFTER) / 4];

	return read_instructions(map, address, words) && words[2] == 0xd2801168 &&
	       words[3] == 0xd4000001;
}

/* The stack pointer and the program counter follow the other registers. */
enum step_result signal_step(struct frame *frame)
{
	uint64_t saved = frame->registers[STACK_POINTER] + sizeof(siginfo_t) +
			 offsetof(ucontext_t, uc_mcontext.regs);

	for (int number = 0; number < FRAME_REGISTERS; number++, saved += sizeof(uint64_t))
		if (!frame_read(frame, saved, &frame->registers[number]))
			return STEP_FAILED;
	frame->is_interrupted = true;
	return frame_read(frame, saved, &frame->address) ? STEP_DONE : STEP_FAILED;
}

/* Whether an instruction may move the stack pointer: it adds to it, or writes it back. */
static bool moves_stack_pointer(uint32_t word)
{
	return (word & 0x1f80001f) == 0x1100001f || (word & 0x3a8003e0) == 0x288003e0 ||
	       (word & 0x3b2007e0) == 0x380007e0 || (word & 0x1fe0001f) == 0x0b20001f;
}

/* A frame record does not say where its frame ends, so only a stub or a leaf that has no frame is
 * left. */
enum step_result bare_step(struct frame *frame, struct code_map *map)
{
	uint64_t link = frame->registers[LINK_REGISTER] & ADDRESS_MASK,
		 start = code_map_function_start(map, frame->address);
	uint32_t words[(CODE_BEFORE + CODE_AFTER) / 4];

	if (!frame->is_interrupted || !is_return_address(map, link) ||
	    !read_instructions(map, link, words))
		return STEP_FAILED;
	/* A direct call to just before this address gives the start of a stub, which has no symbol.
	 */
	if ((words[1] & 0xfc000000) == 0x94000000 &&
	    frame->address - (link - 4 + (uint64_t)((int32_t)(words[1] << 6) / 16)) < 24)
		start = link - 4 + (uint64_t)((int32_t)(words[1] << 6) / 16);
	if (frame->address - start > LEAF_BYTES_MAX)
		return STEP_FAILED;
	for (uint64_t address = start; address < frame->address; address += 4)
		if (!read_instructions(map, address, words) || moves_stack_pointer(words[2]))
			return STEP_FAILED;
	frame->address = link;
	frame->is_interrupted = false;
	return STEP_DONE;
}
#endif
