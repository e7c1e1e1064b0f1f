/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Samples stacks on the CPU clock, for --stacks and for the slow calls of --why. */
#include "kernel_work.bpf.h"
#include "stack.bpf.h"

/* A root has no start. */
static __always_inline int is_in_span(uint64_t address)
{
	return address & SPAN_ADDRESS_IN_KERNEL ? address != SPAN_ADDRESS_IN_KERNEL
						: read_word(address + NODE_START_OFFSET) != 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *sample)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread *thread = may_be_watched(pid_of(task)) ? watch_thread(task) : 0;
	struct stack_event *copy = thread ? scratch_stack() : 0;
	struct charge_key key;

	if (!copy || !has_stack(task))
		return 0;
	copy->in_kernel = (uint16_t)sampled_work(task, thread, sample);
	key = thread->syscall_since ? thread->key : find_charge_key(task, thread, 0);
	if (!key.address || (!settings.stacks && !is_in_span(key.address)))
		return 0;
	copy->event = (struct event){ EVENT_SAMPLE, key.pid, tid_of(task),	key.syscall,
				      key.address,  0,	     bpf_ktime_get_ns() };
	copy_stack(copy, task, thread);
	if (IS_IN_KERNEL(sample->regs))
		copy_kernel_stack(copy, sample, 0);
	send_stack(copy);
	return 0;
}
