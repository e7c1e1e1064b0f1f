/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* --stacks: runs on the CPU clock. */
#include "stack.bpf.h"

SEC("perf_event")
int on_sample(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread *thread = may_be_watched(pid_of(task)) ? watch_thread(task) : 0;
	struct stack_event *copy = thread ? scratch_stack() : 0;
	struct charge_key key;

	if (!copy || !has_stack(task))
		return 0;
	key = thread->syscall_since ? thread->key : find_charge_key(task, thread, 0);
	if (!key.address)
		return 0;
	copy->event = (struct event){ EVENT_SAMPLE, key.pid, tid_of(task),	key.syscall,
				      key.address,  0,	     bpf_ktime_get_ns() };
	copy_stack(copy, task, thread);
	send_stack(copy);
	return 0;
}
