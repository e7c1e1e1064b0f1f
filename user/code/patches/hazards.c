/* SPDX-License-Identifier: MIT */
#include "code/patches/hazards.h"

#include "base/array.h"

#include <fnmatch.h>
#include <spanbpf/patches.h>

#define TABLE_ENTRIES_MAX 4096
#define LEAD_BYTES 128
#define WORD_BYTES 8

static const char *hazard_of_name(const char *symbol)
{
	static const struct {
		const char *glob, *reason;
	} known[] = {
		{ "@(_start|__restore_rt|__start_context|_dl_*|?(__)clone?(3))",
		  "it is not entered by an ordinary call" },
		{ "@(*(_)?(sig)setjmp|?(__)?(libc_)vfork|?(__)@(get|swap|set)context)",
		  "it returns twice" },
		{ "@(_Unwind_*|uw_*|?(__)unw_*|?(__)backtrace|?(_)mcount|__fentry__|__cyg_profile_*)",
		  "it looks at its caller" },
		{ "@(__morestack*|__x86_*_thunk*|__llvm_retpoline*|__tls_get_addr)",
		  "it is a helper of the compiler's, with its own rules" },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(known); index++)
		if (fnmatch(known[index].glob, symbol, FNM_EXTMATCH) == 0)
			return known[index].reason;
	return NULL;
}

/* A function may have several names, of which any may be the one that is known. */
const char *hazard_of_names(const struct symbols *symbols, const struct symbol *symbol)
{
	symbols_for_each_alias(alias, symbols, symbol) {
		const char *hazard = hazard_of_name(alias->raw);

		if (hazard)
			return hazard;
	}
	return NULL;
}

/*
 * Stripped code has no known starts. But one of any 15 bytes in a row starts an instruction, and
 * decoding from the others soon falls into step with it.
 */
bool hazard_is_real_jump(const struct code_file *file, uint64_t address, uint64_t target)
{
	uint8_t bytes[LEAD_BYTES + INSTRUCTION_BYTES_MAX];
	uint64_t start = address - LEAD_BYTES;
	size_t length = body_read_bytes(file, start, bytes, sizeof(bytes));
	struct instruction next;

	for (size_t first = 0; length > LEAD_BYTES && first < INSTRUCTION_BYTES_MAX; first++)
		for (size_t at = first; at <= LEAD_BYTES;) {
			bool is_valid = instruction_decode(&next, bytes + at, length - at,
							   start + at, NULL);

			if (is_valid && next.flow == FLOW_JUMP && next.target == target)
				return true;
			at += is_valid ? next.length : 1;
		}
	return length <= LEAD_BYTES;
}

bool hazard_jumps_indirectly(const struct body *body)
{
	for (size_t index = 0; index < body->count; index++)
		if (body->instructions[index].flow == FLOW_SWITCH ||
		    body->instructions[index].flow == FLOW_JUMP_INDIRECT)
			return true;
	return false;
}

/* Any address that the function takes may be that of a switch's table of distances. */
static bool table_leads_in(const struct body *body, const struct code_file *file, uint64_t table)
{
	int32_t distances[TABLE_ENTRIES_MAX];
	size_t count = body_read_bytes(file, table, distances, sizeof(distances)) / sizeof(int32_t);

	for (size_t index = 0; index < count; index++) {
		uint64_t target = table + (uint64_t)(int64_t)distances[index];

		/* clang lets a case that cannot happen lead to the function's end. */
		if (!body_holds(body, target) && !body_holds(body, target - 1))
			break;
		if (target - body->parts[0]->address < PATCH_JUMP_BYTES &&
		    key_table_find(&body->starts, target))
			return true;
	}
	return false;
}

const char *hazard_at_entry(const struct body *body, const struct code_file *file,
			    const struct symbols *symbols)
{
	const struct symbol *own = body->parts[0];
	bool has_tables = hazard_jumps_indirectly(body);

	if (!body->is_sound || !body->count)
		return "it is not plain machine code throughout";
	if (key_table_find(&body->targets, own->address))
		return "a loop starts at its first instruction";
	for (uint64_t address = own->address + 1; address < own->address + PATCH_JUMP_BYTES;
	     address++) {
		const struct symbol *other = symbols_find(symbols, address);

		if (other && other->address != own->address)
			return "it is shorter than a jump";
		if (key_table_find(&body->targets, address))
			return HAZARD_JUMP_IN;
	}
	for (size_t index = 0; has_tables && index < body->count; index++)
		if (body->instructions[index].taken_address &&
		    table_leads_in(body, file, body->instructions[index].taken_address))
			return HAZARD_JUMP_IN;
	return NULL;
}

/* Follows how far the stack pointer is below the return address, along jumps too. */
int hazard_reads_return_address(const struct body *body, struct error *error)
{
	struct key_table depths = { 0 }; /* at the targets of jumps, plus 1 */
	int64_t depth = 0, usual_depth = 0;
	bool has_frame_pointer = false;
	int result = 0;

	for (size_t index = 0; result == 0 && index < body->count; index++) {
		const struct instruction *next = &body->instructions[index];
		uint32_t known = key_table_find(&depths, next->address);

		depth = known ? known - 1 : depth;
		has_frame_pointer |= next->sets_frame_pointer && depth == WORD_BYTES;
		result = next->load == LOAD_LINK ? true
			 : has_frame_pointer
				 ? next->load == LOAD_FRAME && next->load_offset == WORD_BYTES
				 : next->load == LOAD_STACK && next->load_offset == depth;
		depth -= next->stack_change + next->stack_rise;
		if (next->flow == FLOW_CALL || depth > usual_depth)
			usual_depth = depth;
		if (next->flow == FLOW_JUMP && depth >= 0 && !key_table_find(&depths, next->target))
			result = key_table_add(&depths, next->target, (uint32_t)depth + 1, error);
		if (next->flow > FLOW_CALL && !next->is_conditional)
			depth = usual_depth;
	}
	key_table_release(&depths);
	return result;
}
