/* SPDX-License-Identifier: MIT */
#include "code/patches/move.h"

#if defined(__x86_64__)

#include <Zydis/Zydis.h>
#include <cpuid.h>
#include <string.h>

#define OPCODE_JUMP 0xe9
#define OPCODES_LOOP 0xe0
/* This turns the ModRM byte of an indirect call into that of a jump. */
#define CALL_TO_JUMP 0x30

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const uint8_t *bytes;
	int64_t end; /* like every position here, an offset from the entry */
};

int move_check_machine(struct error *error)
{
	unsigned int words[4] = { 0 };

	__get_cpuid(1, &words[0], &words[1], &words[2], &words[3]);
	return words[2] & bit_OSXSAVE
		       ? 0
		       : error_set(error,
				   "--patch needs a CPU with XSAVE; leave it out to use uprobes");
}

static void emit(struct patch *patch, const void *bytes, size_t length)
{
	memcpy(patch->code + patch->code_bytes, bytes, length);
	patch->code_bytes += length;
}

/* Says what the next instruction to be emitted stands for. */
static void note_step(struct patch *patch, int64_t origin, uint8_t pushed_bytes)
{
	patch->steps[patch->step_count++] =
		(struct patch_step){ patch->code_bytes, (uint8_t)origin, pushed_bytes };
}

/* Makes the distance at `offset`, in the instruction just emitted, lead to the target. */
static void aim(struct patch *patch, size_t offset, int64_t target)
{
	int32_t distance = (int32_t)(target - patch->code_bytes);

	memcpy(patch->code + offset, &distance, sizeof(distance));
	patch->fixups[patch->fixup_count++] = (uint8_t)offset;
}

static void emit_branch(struct patch *patch, const uint8_t *opcode, size_t length, int64_t target)
{
	emit(patch, opcode, length);
	patch->code_bytes += sizeof(int32_t);
	aim(patch, patch->code_bytes - sizeof(int32_t), target);
}

static void emit_jump(struct patch *patch, int64_t target)
{
	emit_branch(patch, &(uint8_t){ OPCODE_JUMP }, 1, target);
}

static void emit_copy(struct patch *patch, const struct decoded *next)
{
	size_t start = patch->code_bytes;

	emit(patch, next->bytes, next->instruction.length);
	if (next->instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
		aim(patch, start + next->instruction.raw.disp.offset,
		    next->end + next->instruction.raw.disp.value);
}

/*
 * The callee must return into the function itself, which has the unwind table. So this pushes that
 * address and jumps. The call to the next instruction but one keeps the CPU's stack of predicted
 * returns level, so that only one return is mispredicted.
 */
static const char *emit_call(struct patch *patch, const struct decoded *call)
{
	static const uint8_t call_ahead[] = { 0xe8, 1, 0, 0, 0, 0xcc }; /* call +1; int3 */
	static const uint8_t drop[] = { 0x48, 0x8d, 0x64, 0x24, 8 };	/* lea 8(%rsp), %rsp */
	static const uint8_t push[] = { 0xff, 0x35 };			/* push DISTANCE(%rip) */
	int64_t origin = call->end - call->instruction.length;
	const ZydisDecodedOperand *target = call->operands;
	bool is_direct = target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	uint64_t return_address =
		site_function((const struct spanbpf_site *)patch->site) + (uint64_t)call->end;
	int32_t jump_bytes = is_direct ? PATCH_JUMP_BYTES : call->instruction.length;

	if (call->end < PATCH_JUMP_BYTES ||
	    (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RSP))
		return "a call returns into its first five bytes";
	emit(patch, call_ahead, sizeof(call_ahead));
	note_step(patch, origin, sizeof(return_address));
	emit(patch, drop, sizeof(drop));
	note_step(patch, origin, 0);
	emit(patch, push, sizeof(push));
	emit(patch, &jump_bytes, sizeof(jump_bytes));
	note_step(patch, origin, sizeof(return_address));
	if (is_direct) {
		emit_jump(patch, call->end + target->imm.value.s);
	} else {
		emit_copy(patch, call);
		patch->code[patch->code_bytes - jump_bytes + call->instruction.raw.modrm.offset] ^=
			CALL_TO_JUMP;
	}
	emit(patch, &return_address, sizeof(return_address));
	return NULL;
}

/* Sets `*goes_on` to whether the next instruction can follow this one. */
static const char *move_one(struct patch *patch, const struct decoded *next, bool *goes_on)
{
	const ZydisDecodedInstruction *instruction = &next->instruction;
	ZydisInstructionCategory category = instruction->meta.category;
	int64_t target = next->end + instruction->raw.imm[0].value.s;

	note_step(patch, next->end - instruction->length, 0);
	*goes_on = category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_UNCOND_BR &&
		   category != ZYDIS_CATEGORY_RET && instruction->mnemonic != ZYDIS_MNEMONIC_UD2;
	if (category == ZYDIS_CATEGORY_CALL)
		return emit_call(patch, next);
	if (category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
	    (instruction->raw.imm[0].is_relative &&
	     ((instruction->opcode & 0xfc) == OPCODES_LOOP ||
	      instruction->mnemonic == ZYDIS_MNEMONIC_XBEGIN)))
		return "one of its first instructions cannot be moved";
	if (!instruction->raw.imm[0].is_relative)
		emit_copy(patch, next);
	else if (category == ZYDIS_CATEGORY_UNCOND_BR)
		emit_jump(patch, target);
	else
		emit_branch(patch, (uint8_t[]){ 0x0f, 0x80 | (instruction->opcode & 0xf) }, 2,
			    target);
	return NULL;
}

const char *move_entry(struct patch *patch, const uint8_t bytes[MOVE_BYTES_MAX], size_t length)
{
	struct decoded next = { 0 };
	ZydisDecoder decoder;
	bool goes_on = true;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	memcpy(patch->original, bytes, PATCH_JUMP_BYTES);
	while (next.end < PATCH_JUMP_BYTES) {
		bool is_padding = (size_t)next.end >= length;
		const char *refusal = NULL;

		next.bytes = bytes + next.end;
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, next.bytes,
							 MOVE_BYTES_MAX - (size_t)next.end,
							 &next.instruction, next.operands)) ||
		    (is_padding && (goes_on || (next.instruction.mnemonic != ZYDIS_MNEMONIC_NOP &&
						next.instruction.mnemonic != ZYDIS_MNEMONIC_INT3))))
			return "it is shorter than a jump";
		next.end += next.instruction.length;
		if (goes_on)
			refusal = move_one(patch, &next, &goes_on);
		if (refusal)
			return refusal;
	}
	if (goes_on) {
		note_step(patch, next.end, 0);
		emit_jump(patch, next.end);
	}
	return NULL;
}

#else

int move_check_machine(struct error *error)
{
	(void)error;
	return 0;
}

const char *move_entry(struct patch *patch, const uint8_t bytes[MOVE_BYTES_MAX], size_t length)
{
	(void)patch;
	(void)bytes;
	(void)length;
	return "it is not x86-64 code";
}

#endif
