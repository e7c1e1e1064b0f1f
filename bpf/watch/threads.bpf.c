/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Watches the children of a process that passes its entry on, and forgets threads and heirs. */
#include "stack.bpf.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

static __always_inline void forget_thread(const struct task_struct *task)
{
	struct event event = { .kind = EVENT_EXIT, .pid = pid_of(task), .tid = tid_of(task) };

	if (bpf_map_delete_elem(&threads, &event.tid) == 0) {
		bpf_map_delete_elem(&blocked_stacks, &event.tid);
		event.start = event.end = bpf_ktime_get_ns();
		ring_send(&event, sizeof(event));
	}
}

/* Returns false if the process is no heir. The loader removes the entries that it has made. */
static __always_inline int forget_heir(const struct task_struct *task)
{
	uint32_t pid = pid_of(task);
	const struct watched_process *process = may_be_watched(pid) ? process_of(task) : 0;

	if (!process || process->owner == pid || bpf_map_delete_elem(&processes, &pid))
		return 0;
	__sync_fetch_and_add(&globals.filter[pid % CHARGE_FILTER_SIZE], -1);
	return 1;
}

SEC("tp_btf/sched_process_exit")
int on_exit(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	forget_thread(task);
	if (!task->signal->live.counter)
		forget_heir(task);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	if (forget_heir(task))
		forget_thread(task);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(uint64_t *arguments)
{
	const struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	uint32_t pid = pid_of(child);
	const struct watched_process *process =
		child->pid == child->tgid && may_be_watched(pid_of(parent)) ? process_of(parent)
									    : 0;
	struct watched_process heir;

	if (!process || !process->passes_to_children)
		return 0;
	heir = *process;
	heir.owner = process->heirs_owner ? (uint32_t)process->heirs_owner : process->owner;
	heir.forked_nanos = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&processes, &pid, &heir, BPF_NOEXIST))
		lose_event();
	else
		__sync_fetch_and_add(&globals.filter[pid % CHARGE_FILTER_SIZE], 1);
	return 0;
}
