/* SPDX-License-Identifier: MIT */
#include "elf_helper/stacks/unwinding.h"

#include "base/now.h"
#include "base/quantity.h"
#include "elf_helper/stacks/bare_step.h"
#include "elf_helper/stacks/table_step.h"

#include <errno.h>
#include <stdlib.h>

/*
 * A crafted table can take any amount of time. So each stack and each frame earns some CPU time,
 * many times what a compiler's tables need, and stacks are cut short while the balance is negative.
 */
#define STACK_CREDIT_NANOS NANOS_PER_MILLI
#define FRAME_CREDIT_NANOS 20000
#define CREDIT_NANOS_MAX (2 * NANOS_PER_SECOND)
/* A return address of 0 ends a stack only if this many words above it hold no other. */
#define EMPTY_WORDS 64

/* For each of DWARF's registers, its index in struct pt_regs. */
#if defined(__x86_64__)
static const uint8_t register_indexes[] = {
	10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16
};
#define INDEX_OF(number) register_indexes[number]
#else
#define INDEX_OF(number) (number)
#endif

struct unwinding {
	struct code_map map;
	int64_t credit_nanos;

	/* The stack that is being unwound. */
	uint64_t addresses[UNWIND_FRAMES_MAX];
	uint32_t count;
	bool has_guessed; /* a step was taken without a table */
};

struct unwinding *unwinding_new(void)
{
	struct unwinding *unwinding = calloc(1, sizeof(*unwinding));

	if (unwinding)
		unwinding->credit_nanos = CREDIT_NANOS_MAX;
	return unwinding;
}

void unwinding_add(struct unwinding *unwinding, int descriptor, uint64_t bias)
{
	code_map_add(&unwinding->map, descriptor, bias);
}

void unwinding_add_debug_file(struct unwinding *unwinding, int descriptor)
{
	code_map_add_debug_file(&unwinding->map, descriptor);
}

void unwinding_forget(struct unwinding *unwinding)
{
	code_map_clear(&unwinding->map);
}

static bool is_top_of_stack(struct frame *frame, struct code_map *map)
{
	uint64_t word;

	for (uint64_t index = 0;
	     index < EMPTY_WORDS &&
	     frame_read(frame, frame->registers[STACK_POINTER] + index * sizeof(word), &word);
	     index++)
		if (is_return_address(map, word))
			return false;
	return true;
}

/* Notes the frame, and moves to its caller's. A return address may be past the end of the function
 * that made the call. */
static enum step_result take_frame(struct unwinding *unwinding, struct frame *frame)
{
	struct code_map *map = &unwinding->map;
	uint64_t *address = &unwinding->addresses[unwinding->count++];
	unsigned char bytes[CODE_BEFORE + CODE_AFTER];
	Dwarf_Frame *rules;

	*address = frame->address;
	if (is_signal_return(map, frame->address))
		return signal_step(frame);
	/* makecontext and its like plant a return address that follows no call. */
	if (!frame->is_interrupted && code_map_read(map, frame->address, bytes) &&
	    !is_return_address(map, frame->address))
		return unwinding->has_guessed ? STEP_FAILED : STEP_LAST;
	*address -= !frame->is_interrupted;
	rules = code_map_rules(map, *address);
	if (rules)
		return table_step(frame, rules);
	unwinding->has_guessed = true;
	return errno == ENOMEM ? STEP_FAILED : bare_step(frame, map);
}

/* Returns whether the stack is whole. */
static bool walk_frames(struct unwinding *unwinding, const struct stack_event *copy)
{
	int64_t deadline = clock_nanos(CLOCK_MONOTONIC) + unwinding->credit_nanos;
	struct frame frame = { .copy = copy,
			       .address = copy->registers[REGISTER_PROGRAM_COUNTER],
			       .is_interrupted = true };

	for (size_t number = 0; number < FRAME_REGISTERS; number++)
		frame.registers[number] = copy->registers[INDEX_OF(number)];
	while (unwinding->count < UNWIND_FRAMES_MAX && clock_nanos(CLOCK_MONOTONIC) < deadline) {
		uint64_t address = frame.address, stack_pointer = frame.registers[STACK_POINTER];
		enum step_result result = take_frame(unwinding, &frame);

		if (result != STEP_DONE)
			return result == STEP_LAST;
		if (!frame.address)
			return is_top_of_stack(&frame, &unwinding->map);
		if (frame.address == address && frame.registers[STACK_POINTER] == stack_pointer)
			break;
	}
	return false;
}

static bool unwind(struct unwinding *unwinding, const struct stack_event *copy)
{
	int64_t start = clock_nanos(CLOCK_THREAD_CPUTIME_ID);
	bool is_whole;

	unwinding->credit_nanos += STACK_CREDIT_NANOS;
	if (unwinding->credit_nanos > CREDIT_NANOS_MAX)
		unwinding->credit_nanos = CREDIT_NANOS_MAX;
	unwinding->count = 0;
	unwinding->has_guessed = false;
	errno = 0;
	is_whole = walk_frames(unwinding, copy);
	code_map_trim(&unwinding->map, errno == ENOMEM);
	unwinding->credit_nanos += (int64_t)unwinding->count * FRAME_CREDIT_NANOS -
				   (clock_nanos(CLOCK_THREAD_CPUTIME_ID) - start);
	if (!unwinding->count)
		unwinding->addresses[unwinding->count++] =
			copy->registers[REGISTER_PROGRAM_COUNTER];
	return is_whole;
}

void unwinding_answer(struct unwinding *unwinding, const void *copies, size_t bytes, FILE *out)
{
	struct blob_builder stacks = { 0 };

	for (size_t done = 0; done < bytes;) {
		const struct stack_event *copy = (const void *)((const char *)copies + done);
		bool is_whole = unwind(unwinding, copy);

		blob_add(&stacks, &(struct unwound_stack){ unwinding->count, !is_whole },
			 sizeof(struct unwound_stack));
		blob_add(&stacks, unwinding->addresses, unwinding->count * sizeof(uint64_t));
		done += stack_copy_bytes(copy);
	}
	if (answer_from_builder(out, &stacks) != ANSWER_OK)
		answer_begin(out, ANSWER_TOO_LARGE, 0);
}
