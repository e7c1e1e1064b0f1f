/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* --as: makes a span's name from the arguments at a probe. The programs that use this may sleep. */
#ifndef NAMES_BPF_H
#define NAMES_BPF_H

#include "calls.bpf.h"

#define USER_PAGE_BYTES 4096

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* the engine sets the size */
	__type(key, uint32_t);
	__type(value, struct recipe);
} recipes SEC(".maps");

/* By the name of the nodes that have it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine sets the size */
	__type(key, uint64_t);
	__type(value, struct made_name);
} made_names SEC(".maps");

static __always_inline const struct recipe *recipe_at(uint32_t number)
{
	uint32_t index = number - 1;

	return bpf_map_lookup_elem(&recipes, &index);
}

static __always_inline uint64_t read_register(const struct pt_regs *registers, uint8_t word)
{
	uint64_t value = 0;

	if (word != NO_REGISTER)
		bpf_probe_read_kernel(&value, sizeof(value), (const uint64_t *)registers + word);
	return value;
}

/* Returns false if the operand is in memory that the program does not have. */
static __always_inline int read_operand(const struct pt_regs *registers,
					const struct operand *operand, uint64_t *value)
{
	uint64_t unused_bits = 64 - 8 * operand->bytes, bytes = (operand->bytes - 1U) % 8 + 1;
	uint64_t bits = (read_register(registers, operand->base) >> operand->shift % 64) +
			(read_register(registers, operand->index) << operand->scale % 64) +
			operand->displacement;

	__asm__ __volatile__("" : "+r"(bytes));
	if (operand->is_in_memory &&
	    (bytes > sizeof(bits) || bpf_copy_from_user(&bits, bytes, (void *)bits)))
		return 0;
	bits <<= unused_bits % 64;
	*value = operand->is_signed ? (uint64_t)((__s64)bits >> unused_bits % 64)
				    : bits >> unused_bits % 64;
	return 1;
}

/* Brings in the pages that are not in memory. Returns the length with the NUL, or a negative
 * number. */
static __always_inline long read_string(void *text, uint32_t bytes, uint64_t address)
{
	long length = bpf_probe_read_user_str(text, bytes, (void *)address);
	char byte;

	if (length > 0 || bpf_copy_from_user(&byte, 1, (void *)address))
		return length;
	length = bpf_probe_read_user_str(text, bytes, (void *)address);
	if (length > 0 ||
	    bpf_copy_from_user(&byte, 1, (void *)((address | (USER_PAGE_BYTES - 1)) + 1)))
		return length;
	return bpf_probe_read_user_str(text, bytes, (void *)address);
}

/* Not static, so that its many branches are verified once, and not for each state of the loop. */
__noinline int read_sql_byte(struct sql_reader *reader, uint32_t offset)
{
	return reader && sql_step(reader, offset);
}

static long read_sql_turn(uint32_t offset, struct sql_reader **reader)
{
	return !read_sql_byte(*reader, offset);
}

static __always_inline long read_statement(struct function_stack *stack, char *text,
					   uint64_t address)
{
	struct sql_reader *reader = &stack->sql;
	long length = read_string(reader->statement, STATEMENT_BYTES, address);

	if (length <= 0)
		return length;
	__builtin_memset(reader, 0, __builtin_offsetof(struct sql_reader, text));
	reader->text[FIELD_TEXT_BYTES - 1] = 0;
	bpf_loop(STATEMENT_BYTES, read_sql_turn, &reader, 0);
	reader = &stack->sql;
	sql_finish(reader);
	stack->name.was_cut |= reader->was_cut;
	return bpf_probe_read_kernel_str(text, FIELD_TEXT_BYTES, reader->text);
}

/* Not static, so that it is verified once. Returns a hash of the field, or 0 if it is unreadable.
 */
__noinline uint64_t read_field(uint64_t value, uint32_t index, uint32_t format, uint32_t is_signed)
{
	uint32_t tid = (uint32_t)current_ids();
	struct function_stack *stack = bpf_map_lookup_elem(&function_stacks, &tid);
	union field_value *field = stack ? &stack->name.fields[index % NAME_FIELDS_MAX] : 0;
	uint64_t hash = 0, length;

	if (!field)
		return 0;
	if (format < FIELD_STRING) {
		field->number.bits = format == FIELD_INT ? (uint32_t)value : value;
		field->number.is_signed = is_signed;
		return path_key(1, field->number.bits);
	}
	length = format == FIELD_SQL ? read_statement(stack, field->text, value)
				     : read_string(field->text, FIELD_TEXT_BYTES, value);
	__asm__ __volatile__("" : "+r"(length));
	if (!length || length > FIELD_TEXT_BYTES)
		return 0;
	stack->name.was_cut |= format == FIELD_STRING && length == FIELD_TEXT_BYTES;
	for (int byte = 0; byte < 8; byte++)
		field->text[length + byte] = 0;
	for (uint64_t word = 0; word < FIELD_TEXT_BYTES / 8 && 8 * word < length; word++)
		hash = path_key(hash, ((uint64_t *)field->text)[word]);
	return hash;
}

static __always_inline uint64_t remember(struct made_name *made, uint64_t name)
{
	uint32_t *count = &globals.made_names[made->rule % COUNTED_RULES];

	if (bpf_map_lookup_elem(&made_names, &name))
		return name;
	if (*count < MADE_NAMES_OF_A_RULE &&
	    bpf_map_update_elem(&made_names, &name, made, BPF_NOEXIST) == 0)
		__sync_fetch_and_add(count, 1);
	if (bpf_map_lookup_elem(&made_names, &name))
		return name;
	lose(FUNCTION_LOSS_NAMES);
	return FUNCTION_NAME_OTHER;
}

/* Returns the name of the span that a recipe starts. */
static __noinline uint64_t make_name(const struct pt_regs *registers, struct function_stack *stack,
				     const struct recipe *recipe)
{
	uint64_t hash = recipe->rule;

	if (!recipe->field_count)
		return recipe->name;
	stack->name.rule = recipe->rule;
	stack->name.was_cut = 0;
	for (uint32_t index = 0; index < NAME_FIELDS_MAX && index < recipe->field_count; index++) {
		const struct operand *operand = &recipe->fields[index];
		uint64_t value;

		value = !(recipe->flags & RECIPE_IS_UNREADABLE) &&
					read_operand(registers, operand, &value)
				? read_field(value, index, operand->format, operand->is_signed)
				: 0;
		if (!value) {
			lose(FUNCTION_LOSS_UNREADABLE);
			return FUNCTION_NAME_UNREADABLE;
		}
		hash = path_key(hash, value);
	}
	return remember(&stack->name, FUNCTION_NAME_MADE | hash % FUNCTION_NAME_MADE);
}

#endif
