/* SPDX-License-Identifier: MIT */
#include "code/probes/spin_loop.h"

#if defined(__x86_64__)

#include <Zydis/Zydis.h>

#define LOOP_INSTRUCTIONS_MAX 16
#define DECODINGS_MAX 256
#define REGISTERS 16

/* One way through the code, from the instruction that was sampled. Registers are bits. */
struct route {
	size_t offset;
	int instructions;
	uint32_t written;
	uint32_t sources[REGISTERS]; /* of a written register: those whose first values it came from
				      */
	bool has_hint, reads_memory, makes_progress;
};

static uint32_t bit_of(ZydisRegister part)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? 1U << (whole - ZYDIS_REGISTER_RAX)
		       : 0;
}

static uint32_t sources_of(const struct route *route, uint32_t registers)
{
	uint32_t sources = registers & ~route->written;

	for (uint32_t left = registers & route->written; left; left &= left - 1)
		sources |= route->sources[__builtin_ctz(left)];
	return sources;
}

static void note_operands(struct route *route, const ZydisDecodedInstruction *decoded,
			  const ZydisDecodedOperand *operands)
{
	bool is_atomic = (decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
			 decoded->mnemonic == ZYDIS_MNEMONIC_XCHG;
	bool clears = decoded->mnemonic == ZYDIS_MNEMONIC_XOR &&
		      operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		      operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		      operands[0].reg.value == operands[1].reg.value;
	uint32_t read = 0, written = 0;

	for (const ZydisDecodedOperand *each = operands; each < operands + decoded->operand_count;
	     each++) {
		bool writes = each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

		if (each->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			if ((each->actions & ZYDIS_OPERAND_ACTION_MASK_READ) && !clears)
				read |= bit_of(each->reg.value);
			written |= writes ? bit_of(each->reg.value) : 0;
			/* A vector or floating-point register may hold the loop's counter. */
			route->makes_progress |=
				writes && !bit_of(each->reg.value) &&
				each->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN;
		} else if (each->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			read |= bit_of(each->mem.base) | bit_of(each->mem.index);
			route->reads_memory |= each->mem.type == ZYDIS_MEMOP_TYPE_MEM;
			route->makes_progress |= writes && !is_atomic;
		}
	}
	/* An exchange gets its result from memory, whatever it puts there. */
	read = decoded->mnemonic == ZYDIS_MNEMONIC_XCHG ||
			       decoded->mnemonic == ZYDIS_MNEMONIC_CMPXCHG
		       ? 0
		       : sources_of(route, read);
	for (uint32_t left = written; left; left &= left - 1)
		route->sources[__builtin_ctz(left)] = read;
	route->written |= written;
}

/* True if some register feeds on its own earlier value, as a counter or a walk down a list does. */
static bool carries_value(const struct route *route)
{
	uint32_t carried = route->written;

	for (int round = 0; round < REGISTERS; round++)
		carried = sources_of(route, carried) & route->written;
	return carried != 0;
}

static bool spins(const struct route *route)
{
	return route->has_hint ||
	       (route->reads_memory && !route->makes_progress && !carries_value(route));
}

/* Returns false if the route cannot go on. Otherwise `*jump` is where it may also go, or SIZE_MAX.
 */
static bool step(struct route *route, const uint8_t *code, size_t length, size_t *jump)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (route->offset >= length || ++route->instructions > LOOP_INSTRUCTIONS_MAX ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code + route->offset,
						 length - route->offset, &decoded, operands)))
		return false;
	route->offset += decoded.length;
	route->has_hint |= decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE;
	*jump = SIZE_MAX;
	switch (decoded.meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return false;
	case ZYDIS_CATEGORY_UNCOND_BR:
		route->offset += operands[0].imm.value.u;
		return operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	case ZYDIS_CATEGORY_COND_BR:
		*jump = route->offset + operands[0].imm.value.u;
		break;
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_NOP:
		return true;
	default:
		break;
	}
	note_operands(route, &decoded, operands);
	/* These two read the clock, so the loop ends by itself. */
	route->makes_progress |= decoded.mnemonic == ZYDIS_MNEMONIC_RDTSC ||
				 decoded.mnemonic == ZYDIS_MNEMONIC_RDTSCP;
	return true;
}

bool spin_loop_is_at(const uint8_t *code, size_t length, size_t offset)
{
	struct route routes[LOOP_INSTRUCTIONS_MAX + 2] = { { .offset = offset } };
	size_t count = 1;

	for (int decodings = 0; count && decodings < DECODINGS_MAX; decodings++) {
		struct route route = routes[--count];
		size_t jump;

		if (route.instructions && route.offset == offset) {
			if (spins(&route))
				return true;
		} else if (step(&route, code, length, &jump)) {
			routes[count++] = route;
			route.offset = jump;
			if (jump < length)
				routes[count++] = route;
		}
	}
	return false;
}

#endif
