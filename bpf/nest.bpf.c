/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * --every-event: rebuilds each thread's nesting from enter and leave, as a check on the runtime's
 * tree. The runtime's own keys are used only under labels, and spans from before the attach.
 */
#include "ledger.bpf.h"
#include "probe.bpf.h"

/* keys[base] to keys[depth] are known. While depth is 0, none is. */
struct stack {
	uint64_t base;
	uint64_t depth;
	uint64_t keys[PATH_DEPTH_MAX + 1];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct stack);
} stacks SEC(".maps");

static __always_inline struct stack *current_stack(void)
{
	return bpf_task_storage_get(&stacks, bpf_get_current_task_btf(), 0,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

PROBE_PROGRAMS(on_enter)
{
	struct stack *stack = current_stack();
	uint64_t parent = PT_REGS_PARM4(registers) - 1;

	/* Makes the verifier see the bound on the very value that indexes the stack. */
	__asm__ __volatile__("" : "+r"(parent));
	if (!stack || parent >= PATH_DEPTH_MAX)
		return 0;
	/* If BPF did not see the parent enter, it may be a label that has changed since. */
	if (parent == 0 || stack->depth != parent || stack->base == parent) {
		stack->base = parent;
		stack->keys[parent] = parent ? PT_REGS_PARM3(registers) : PATH_KEY_ROOT;
	}
	stack->keys[parent + 1] = path_key(stack->keys[parent], PT_REGS_PARM2(registers));
	stack->depth = parent + 1;
	return 0;
}

PROBE_PROGRAMS(on_leave)
{
	struct stack *stack = current_stack();
	uint64_t key = PT_REGS_PARM2(registers);
	uint64_t depth = PT_REGS_PARM3(registers);
	uint64_t counted = PT_REGS_PARM4(registers) != 0;

	if (!stack) {
		ledger_lose(KERNEL_LOSS_NO_STORAGE, counted);
		return 0;
	}
	if (depth <= PATH_DEPTH_MAX && stack->depth == depth && depth > stack->base) {
		key = stack->keys[depth];
		stack->depth = depth - 1;
	} else {
		stack->depth = 0;
	}
	if (counted)
		ledger_add(key, 1);
	return 0;
}
