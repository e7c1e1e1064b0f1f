/* SPDX-License-Identifier: MIT */
#include "elf_helper/stacks/table_step.h"

#include <dwarf.h>

#define MACHINE_WORDS 32
#define OPERATIONS_MAX 256
/* aarch64 may keep a signature in the top bits of a return address. */
#define SIGNED_ADDRESS_MASK ((1ULL << 48) - 1)

/* DWARF's expressions run on a stack of words. The first word is never used. */
struct machine {
	struct frame *frame;
	uint64_t frame_address; /* the stack pointer before the call: DWARF's CFA */
	uint64_t words[MACHINE_WORDS], *top;
	bool is_value; /* the result is the register's value, and not the place where it was saved
			*/
};

static bool push(struct machine *machine, uint64_t word)
{
	if (machine->top == &machine->words[MACHINE_WORDS - 1])
		return false;
	*++machine->top = word;
	return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	return number < FRAME_REGISTERS &&
	       push(machine, machine->frame->registers[number] + offset);
}

/* Replaces the top word by what it points to. Only a table can tell that the red zone is in use. */
static bool load(struct machine *machine)
{
	const struct stack_event *copy = machine->frame->copy;
	uint64_t offset =
		*machine->top - (copy->registers[REGISTER_STACK_POINTER] - STACK_RED_ZONE_BYTES);

	if (offset > STACK_RED_ZONE_BYTES - sizeof(uint64_t))
		return frame_read(machine->frame, *machine->top, machine->top);
	memcpy(machine->top, copy->red_zone + offset, sizeof(uint64_t));
	return *machine->top != 0;
}

/* Replaces the two top words, or just drops the top one. */
static bool combine(struct machine *machine, uint8_t code)
{
	uint64_t right = *machine->top--, *left = machine->top;

	switch (code) {
	case DW_OP_drop:
		return true;
	case DW_OP_plus:
		return *left += right, true;
	case DW_OP_minus:
		return *left -= right, true;
	case DW_OP_mul:
		return *left *= right, true;
	case DW_OP_and:
		return *left &= right, true;
	case DW_OP_or:
		return *left |= right, true;
	case DW_OP_shl:
		return *left <<= right % 64, true;
	case DW_OP_shr:
		return *left >>= right % 64, true;
	case DW_OP_ge:
		return *left = (int64_t)*left >= (int64_t)right, true;
	case DW_OP_gt:
		return *left = (int64_t)*left > (int64_t)right, true;
	case DW_OP_lt:
		return *left = (int64_t)*left < (int64_t)right, true;
	default:
		return false;
	}
}

static bool operate(struct machine *machine, const Dwarf_Op *operation)
{
	uint8_t code = operation->atom;

	if (code >= DW_OP_lit0 && code <= DW_OP_lit31)
		return push(machine, code - DW_OP_lit0);
	if (code >= DW_OP_const1u && code <= DW_OP_consts)
		return push(machine, operation->number);
	if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
		return push_register(machine, code - DW_OP_breg0, operation->number);
	switch (code) {
	case DW_OP_bregx:
		return push_register(machine, operation->number, operation->number2);
	case DW_OP_regx:
		machine->is_value = true;
		return push_register(machine, operation->number, 0);
	case DW_OP_call_frame_cfa:
		return push(machine, machine->frame_address);
	case DW_OP_dup:
		return push(machine, *machine->top);
	case DW_OP_plus_uconst:
		return *machine->top += operation->number, true;
	case DW_OP_deref:
		return load(machine);
	case DW_OP_stack_value:
		return machine->is_value = true;
	default:
		return machine->top > machine->words && combine(machine, code);
	}
}

static bool evaluate(struct machine *machine, const Dwarf_Op *operations, size_t count)
{
	machine->top = machine->words;
	machine->is_value = machine->frame->ran_off = false;
	for (size_t index = 0; index < count; index++)
		if (index == OPERATIONS_MAX || !operate(machine, &operations[index]))
			return false;
	return machine->top > machine->words;
}

/* A register with no rule keeps its value. So does one that an epilogue has popped already. */
static enum step_result restore(struct machine *machine, Dwarf_Frame *rules, int number,
				uint64_t *value)
{
	Dwarf_Op space[3], *operations;
	size_t count;

	if (dwarf_frame_register(rules, number, space, &operations, &count) != 0)
		return STEP_FAILED;
	if (!count)
		return operations ? STEP_LAST : STEP_DONE;
	if (!evaluate(machine, operations, count) || (!machine->is_value && !load(machine)))
		return frame_explain_failure(machine->frame);
	*value = *machine->top;
	return STEP_DONE;
}

enum step_result table_step(struct frame *frame, Dwarf_Frame *rules)
{
	struct machine machine = { .frame = frame };
	struct frame caller = *frame;
	int column = dwarf_frame_info(rules, NULL, NULL, &caller.is_interrupted);
	enum step_result result;
	Dwarf_Op *operations;
	size_t count;

	if (column < 0 || column >= FRAME_REGISTERS ||
	    dwarf_frame_cfa(rules, &operations, &count) != 0)
		return STEP_FAILED;
	if (!evaluate(&machine, operations, count))
		return frame_explain_failure(frame);
	caller.registers[STACK_POINTER] = machine.frame_address = *machine.top;
	result = restore(&machine, rules, column, &caller.registers[column]);
	if (result != STEP_DONE)
		return result;
	for (int number = 0; number < FRAME_REGISTERS; number++)
		if (number != column)
			restore(&machine, rules, number, &caller.registers[number]);
	caller.address = caller.registers[column];
#if defined(__aarch64__)
	/* A return address lies at the bottom of its frame, so it can be read although the copy
	 * ends in that frame. */
	if (machine.frame_address - frame->copy->registers[REGISTER_STACK_POINTER] >
		    frame->copy->bytes &&
	    !frame->copy->is_cut)
		return STEP_LAST;
	caller.address &= SIGNED_ADDRESS_MASK;
#endif
	caller.is_in_chain = false;
	*frame = caller;
	return STEP_DONE;
}
