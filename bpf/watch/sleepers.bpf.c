/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Completes the stacks that the loader has copied from threads that were asleep before the attach.
 * /proc does not give their frame pointers.
 */
#include "stack.bpf.h"

SEC("iter/task")
int on_sleeper(struct bpf_iter__task *visit)
{
	struct task_struct *task = visit->task;
	uint32_t tid = task ? tid_of(task) : 0;
	struct stack_event *copy = task ? bpf_map_lookup_elem(&blocked_stacks, &tid) : 0;

	if (!copy || copy->in_kernel != STACK_IS_SEED)
		return 0;
	/* A thread that has woken since will not use this copy. */
	bpf_probe_read_kernel(copy->registers, USER_REGISTER_BYTES, (void *)bpf_task_pt_regs(task));
	copy_kernel_stack(copy, 0, task);
	copy->in_kernel = 0;
	return 0;
}
