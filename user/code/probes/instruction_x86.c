/* SPDX-License-Identifier: MIT */
#include "code/probes/instruction.h"

#if defined(__x86_64__)

#include <Zydis/Zydis.h>
#include <string.h>

#define OPCODE_SHORT_JUMP 0xeb
#define OPCODES_SHORT_BRANCH 0x70
#define OPCODE_CALL 0xe8
#define OPCODE_JUMP 0xe9
#define OPCODE_ESCAPE 0x0f
#define OPCODES_BRANCH 0x80
#define OPCODE_LEA 0x8d
#define MODRM_RELATIVE 0x05

/* The kernel refuses to probe an instruction that has one of these prefixes. */
#define BAD_PREFIXES                                                                        \
	(ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_HAS_NOTRACK | ZYDIS_ATTRIB_HAS_BRANCH_TAKEN | \
	 ZYDIS_ATTRIB_HAS_BRANCH_NOT_TAKEN | ZYDIS_ATTRIB_HAS_SEGMENT_CS |                  \
	 ZYDIS_ATTRIB_HAS_SEGMENT_DS | ZYDIS_ATTRIB_HAS_SEGMENT_ES | ZYDIS_ATTRIB_HAS_SEGMENT_SS)
#define REPEATS (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

static bool is_stack_pointer(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
		       ZYDIS_REGISTER_RSP;
}

static void describe_plain(struct instruction *instruction, const ZydisDecodedInstruction *decoded,
			   const ZydisDecodedOperand *operands)
{
	ZydisMnemonic mnemonic = decoded->mnemonic;

	instruction->flow = decoded->attributes & REPEATS ? FLOW_OTHER : FLOW_ON;
	instruction->adds_registers =
		mnemonic == ZYDIS_MNEMONIC_ADD && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
	if (mnemonic == ZYDIS_MNEMONIC_PUSH && decoded->operand_width == 64) {
		instruction->stack_change = -8;
		instruction->is_emulated = (decoded->opcode & 0xf8) == 0x50 && decoded->length <= 2;
	} else if (mnemonic == ZYDIS_MNEMONIC_SUB &&
		   operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		   operands[0].reg.value == ZYDIS_REGISTER_RSP &&
		   operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		instruction->stack_change = -operands[1].imm.value.s;
	} else if (mnemonic == ZYDIS_MNEMONIC_NOP) {
		/*
		 * Only the one-byte nop: some kernels turn a longer one into a call, which
		 * overwrites the red zone.
		 */
		instruction->is_emulated = instruction->can_be_probed = decoded->length == 1;
	} else {
		for (int index = 0; index < decoded->operand_count; index++)
			if (is_stack_pointer(&operands[index]) &&
			    (operands[index].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
				instruction->flow = FLOW_OTHER;
	}
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static void describe_data(struct instruction *instruction, const ZydisDecodedInstruction *decoded,
			  const ZydisDecodedOperand *operands)
{
	const ZydisDecodedOperand *source = &operands[1];
	bool has_source = decoded->operand_count_visible == 2 && decoded->operand_width == 64;
	ZydisRegister base =
		has_source && source->type == ZYDIS_OPERAND_TYPE_MEMORY && !source->mem.index
			? source->mem.base
			: ZYDIS_REGISTER_NONE;

	if (decoded->mnemonic == ZYDIS_MNEMONIC_POP) {
		instruction->stack_rise = 8;
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_ADD &&
		   is_register(operands, ZYDIS_REGISTER_RSP) &&
		   source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		instruction->stack_rise = (int32_t)source->imm.value.s;
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA && base == ZYDIS_REGISTER_RIP) {
		instruction->taken_address =
			instruction->address + decoded->length + (uint64_t)source->mem.disp.value;
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV && has_source) {
		instruction->sets_frame_pointer = is_register(operands, ZYDIS_REGISTER_RBP) &&
						  is_register(source, ZYDIS_REGISTER_RSP);
		instruction->load = base == ZYDIS_REGISTER_RSP	 ? LOAD_STACK
				    : base == ZYDIS_REGISTER_RBP ? LOAD_FRAME
								 : LOAD_OTHER;
		instruction->load_offset = (int32_t)decoded->raw.disp.value;
	}
}

static void describe_branch(struct instruction *instruction, const ZydisDecodedInstruction *decoded,
			    const ZydisDecodedOperand *operand, const struct instruction *previous)
{
	bool is_call = decoded->meta.category == ZYDIS_CATEGORY_CALL;

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		instruction->flow = is_call ? FLOW_CALL : FLOW_JUMP;
		instruction->target = instruction->address + decoded->length + operand->imm.value.u;
		instruction->is_emulated =
			!decoded->raw.prefix_count && (decoded->opcode & 0xfc) != 0xe0;
		instruction->can_be_probed &=
			instruction->is_emulated && decoded->mnemonic != ZYDIS_MNEMONIC_XBEGIN;
	} else if (is_call) {
		instruction->flow = FLOW_CALL;
	} else if ((decoded->attributes & ZYDIS_ATTRIB_HAS_NOTRACK) ||
		   (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && previous &&
		    previous->adds_registers)) {
		instruction->flow = FLOW_SWITCH;
	} else {
		instruction->flow = FLOW_JUMP_INDIRECT;
	}
}

bool instruction_decode(struct instruction *instruction, const uint8_t *bytes, size_t length,
			uint64_t address, const struct instruction *previous)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, length, &decoded, operands)))
		return false;
	*instruction = (struct instruction){
		.address = address,
		.length = decoded.length,
		.is_conditional = decoded.meta.category == ZYDIS_CATEGORY_COND_BR,
		.does_nothing = decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
				decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64,
		.can_be_probed = decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
				 !(decoded.attributes & BAD_PREFIXES),
	};
	switch (decoded.meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		describe_branch(instruction, &decoded, operands, previous);
		break;
	case ZYDIS_CATEGORY_RET:
		instruction->flow = FLOW_RETURN;
		break;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_SYSTEM:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
		instruction->flow = FLOW_OTHER;
		instruction->can_be_probed = false;
		break;
	default:
		describe_plain(instruction, &decoded, operands);
		describe_data(instruction, &decoded, operands);
	}
	/*
	 * A stepped pushf would show the trap flag, and an undefined instruction never continues.
	 */
	if (decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFQ || decoded.mnemonic == ZYDIS_MNEMONIC_UD2) {
		instruction->flow = FLOW_OTHER;
		instruction->can_be_probed = false;
	}
	return true;
}

static uint64_t near_target(const uint8_t *bytes, size_t opcode_bytes, uint64_t address)
{
	int32_t distance;

	memcpy(&distance, bytes + opcode_bytes, sizeof(distance));
	return address + opcode_bytes + sizeof(distance) + (uint64_t)(int64_t)distance;
}

struct reference instruction_guess_reference(const uint8_t *bytes, size_t length, uint64_t address)
{
	if (length >= 2 &&
	    (bytes[0] == OPCODE_SHORT_JUMP || (bytes[0] & 0xf0) == OPCODES_SHORT_BRANCH))
		return (struct reference){ address + 2 + (uint64_t)(int8_t)bytes[1], FLOW_JUMP };
	if (length >= 6 && bytes[0] == OPCODE_ESCAPE && (bytes[1] & 0xf0) == OPCODES_BRANCH)
		return (struct reference){ near_target(bytes, 2, address), FLOW_JUMP };
	if (length >= 6 && bytes[0] == OPCODE_LEA && (bytes[1] & 0xc7) == MODRM_RELATIVE)
		return (struct reference){ near_target(bytes, 2, address), FLOW_ON };
	if (length >= 5 && (bytes[0] == OPCODE_CALL || bytes[0] == OPCODE_JUMP))
		return (struct reference){ near_target(bytes, 1, address),
					   bytes[0] == OPCODE_CALL ? FLOW_CALL : FLOW_JUMP };
	return (struct reference){ 0 };
}

#endif
