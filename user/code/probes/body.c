/* SPDX-License-Identifier: MIT */
#include "code/probes/body.h"

#include "base/array.h"

#include <unistd.h>

/* A probe moves at most this far to find an instruction that is cheap to probe. */
#define MOVE_INSTRUCTIONS 12

size_t body_read_bytes(const struct code_file *file, uint64_t address, void *bytes, size_t length)
{
	uint64_t offset;
	ssize_t got = code_file_offset(file, address, &offset)
			      ? pread(file->descriptor, bytes, length, (off_t)offset)
			      : 0;

	return got > 0 ? (size_t)got : 0;
}

void body_release(struct body *body)
{
	key_table_release(&body->starts);
	key_table_release(&body->targets);
	free(body->instructions);
}

/* Decodes until some bytes are no instruction. Sets `*whole` if the range was filled exactly. */
static int decode(const struct code_file *file, struct body *body, uint64_t address, size_t length,
		  bool *whole, struct error *error)
{
	uint8_t *bytes = malloc(length + 1);
	size_t got = bytes ? body_read_bytes(file, address, bytes, length) : 0, done = 0;
	int result = bytes ? 0 : error_no_memory(error);

	while (result == 0 && done < got) {
		struct instruction *next;

		result = array_reserve(body->instructions, body->capacity, body->count + 1, error);
		next = result ? NULL : &body->instructions[body->count];
		if (!next || !instruction_decode(next, bytes + done, got - done, address + done,
						 done ? next - 1 : NULL))
			break;
		done += next->length;
		result =
			key_table_add(&body->starts, next->address, (uint32_t)++body->count, error);
		if (result == 0 && next->flow == FLOW_JUMP &&
		    !key_table_find(&body->targets, next->target))
			result = key_table_add(&body->targets, next->target, 1, error);
	}
	*whole = done == length;
	free(bytes);
	return result;
}

bool body_holds(const struct body *body, uint64_t address)
{
	for (size_t part = 0; part < body->part_count; part++)
		if (address - body->parts[part]->address < body->parts[part]->size)
			return true;
	return false;
}

static int add_part(const struct code_file *file, struct body *body, const struct symbol *part,
		    struct error *error)
{
	body->parts[body->part_count++] = part;
	body->is_sound = false;
	return part->size > FUNCTION_BYTES_MAX
		       ? 0
		       : decode(file, body, part->address, part->size, &body->is_sound, error);
}

int body_read(struct body *body, const struct code_file *file, const struct symbols *symbols,
	      const struct symbol *symbol, struct error *error)
{
	if (add_part(file, body, symbol, error))
		return -1;
	for (size_t index = 0; body->is_sound && index < body->count; index++) {
		uint64_t target = body->instructions[index].target;
		const struct symbol *part;

		if (body->instructions[index].flow != FLOW_JUMP)
			continue;
		part = body_holds(body, target) ? NULL : symbols_find(symbols, target);
		if (part && symbol_is_cold_part(part) &&
		    body->part_count < ARRAY_LENGTH(body->parts) &&
		    add_part(file, body, part, error))
			return -1;
		body->is_sound &=
			!body_holds(body, target) || key_table_find(&body->starts, target);
	}
	return 0;
}

int body_read_start(struct body *body, const struct code_file *file, uint64_t address,
		    struct error *error)
{
	bool whole;

	return decode(file, body, address, (size_t)MOVE_INSTRUCTIONS * INSTRUCTION_BYTES_MAX,
		      &whole, error);
}

const struct instruction *body_settle(const struct body *body, size_t first, uint64_t *stack_offset)
{
	const struct instruction *best = NULL;
	uint64_t offset = 0;

	for (size_t index = first; index < body->count && index < first + MOVE_INSTRUCTIONS;
	     index++) {
		const struct instruction *next = &body->instructions[index];

		if (index > first &&
		    (key_table_find(&body->targets, next->address) || (offset && !stack_offset) ||
		     next->address != next[-1].address + next[-1].length))
			break;
		if (next->can_be_probed && (next->is_emulated || !best)) {
			best = next;
			if (stack_offset)
				*stack_offset = offset;
		}
		if ((next->can_be_probed && next->is_emulated) || next->flow != FLOW_ON)
			break;
		offset -= (uint64_t)next->stack_change;
	}
	return best;
}
