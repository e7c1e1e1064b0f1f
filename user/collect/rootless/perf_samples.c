/* SPDX-License-Identifier: MIT */
#include "collect/rootless/perf_samples.h"

#include "base/array.h"

#include <string.h>

/* A mark that is further than this above the stack pointer is on another stack. */
#define STACK_SPAN_MAX (1ULL << 30)

#if defined(__x86_64__)
/* For each register in perf's order, its word in struct pt_regs. */
static const uint8_t places[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 };
#define REGISTER_MASK 0xff01ffULL
#define REGISTERS ARRAY_LENGTH(places)
#define PLACE(index) places[index]
#define STACK_POINTER 7
#else
#define REGISTER_MASK ((1ULL << STACK_REGISTER_WORDS) - 1)
#define REGISTERS STACK_REGISTER_WORDS
#define PLACE(index) (index)
#define STACK_POINTER 31
#endif

void perf_samples_ask(struct perf_event_attr *attributes)
{
	attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes->sample_regs_user = REGISTER_MASK;
	attributes->sample_stack_user = STACK_BYTES_MAX;
}

/* The body is the ABI, the registers, the room for the stack, the stack, and the bytes copied. */
int perf_samples_queue(const struct perf_record *sample, const struct event *event, uint64_t mark,
		       struct event_queue *queue, struct error *error)
{
	const uint64_t *registers = sample->body + 1, *stack = registers + REGISTERS + 1;
	uint64_t copied, bytes;
	struct stack_event *copy;

	if (sample->body[0] != PERF_SAMPLE_REGS_ABI_64 || !stack[-1])
		return 0;
	copied = stack[stack[-1] / sizeof(*stack)];
	bytes = mark - registers[STACK_POINTER] < STACK_SPAN_MAX ? mark - registers[STACK_POINTER]
								 : UINT64_MAX;
	copy = event_queue_add(
		queue, offsetof(struct stack_event, stack) + (bytes < copied ? bytes : copied),
		error);
	if (!copy)
		return -1;
	memset(copy, 0, offsetof(struct stack_event, stack));
	copy->event = *event;
	for (size_t index = 0; index < REGISTERS; index++)
		copy->registers[PLACE(index)] = registers[index];
	copy->bytes = (uint32_t)(bytes < copied ? bytes : copied);
	/* The kernel also stops at a page that is not in memory, such as a buffer never used. */
	copy->is_cut = bytes > copied;
	memcpy(copy->stack, stack, copy->bytes);
	return 0;
}
