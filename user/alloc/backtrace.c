/* SPDX-License-Identifier: MIT */
/*
 * Takes the stack of an allocation. The library has its own copy of libgcc's unwinder. The
 * program's copy allocates while it holds a lock, so a call to that one from here could wait for
 * ever.
 */
#include "interpose.h"

#include <setjmp.h>
#include <spanbpf/key.h>
#include <unwind.h>

/* A mark that is further than this above a frame is on another stack. */
#define STACK_SPAN_MAX (1ULL << 30)

struct walk {
	uint64_t *addresses;
	size_t count;
	uintptr_t mark, last_stack_pointer;
	bool is_whole;
	jmp_buf at_unknown_code;
};

static THREAD_LOCAL struct walk *current_walk;

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
#pragma GCC visibility push(hidden)
extern const char __ehdr_start[], _end[];
const void *__real__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases);
#pragma GCC visibility pop

/* At an address with no table, libgcc would read the code there. On a fiber's stack that may be any
 * word. */
const void *__wrap__Unwind_Find_FDE(void *address, void *bases)
{
	const void *table = __real__Unwind_Find_FDE(address, bases);

	if (table)
		return table;
	if (current_walk->count < NAME_STACK_FRAMES_MAX - 1)
		current_walk->addresses[current_walk->count++] = (uintptr_t)address;
	longjmp(current_walk->at_unknown_code, 1);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

/* All that is inside this library's outermost frame belongs to the allocator or to the runtime. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	int is_interrupted;
	uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted),
		  stack_pointer = _Unwind_GetCFA(context);

	walk->is_whole = !address || (walk->count && stack_pointer > walk->mark &&
				      walk->mark - walk->last_stack_pointer < STACK_SPAN_MAX);
	if (walk->is_whole || walk->count == NAME_STACK_FRAMES_MAX - 1)
		return _URC_END_OF_STACK;
	walk->last_stack_pointer = stack_pointer;
	if (address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_end)
		walk->count = 0;
	else
		walk->addresses[walk->count++] = address - !is_interrupted;
	return _URC_NO_REASON;
}

static void walk_stack(struct walk *walk)
{
	if (setjmp(walk->at_unknown_code) == 0)
		_Unwind_Backtrace(visit_frame, walk);
}

size_t alloc_take_stack(uint64_t *addresses, uintptr_t mark)
{
	struct walk walk = { .addresses = addresses, .mark = mark }, *interrupted = current_walk;

	current_walk = &walk;
	walk_stack(&walk);
	current_walk = interrupted;
	if (!walk.is_whole)
		addresses[walk.count++] = NAME_STACK_CUT;
	return walk.count;
}
