/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Forgets a thread when it exits. */
#include "stack.bpf.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

SEC("tp_btf/sched_process_exit")
int on_exit(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct event event = { .kind = EVENT_EXIT, .pid = task->tgid, .tid = task->pid };

	if (may_be_watched(event.pid) && bpf_map_delete_elem(&threads, &event.tid) == 0) {
		bpf_map_delete_elem(&blocked_stacks, &event.tid);
		event.start = event.end = bpf_ktime_get_ns();
		ring_send(&event, sizeof(event));
	}
	return 0;
}
