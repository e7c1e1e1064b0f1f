/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Reports the processes that may have become targets, and records how followed processes end. */
#include "pid.bpf.h"

#include <spanbpf/process_events.h>

#define STATUS_SIGNAL_MASK 0x7f
/* ILL, TRAP, ABRT, BUS, FPE, SEGV and SYS */
#define FAULT_SIGNALS 0x800009f0U

char program_license[] SEC("license") = "Dual BSD/GPL";

const volatile uint32_t pid_namespace; /* the loader's, by its inode */
/* The forks and execs of followed processes that the loader will not hear of, by set id. */
uint64_t lost_programs[PROCESS_LOSS_COUNTERS];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PROCESS_RECORDS_MAX);
	__type(key, uint32_t);
	__type(value, struct process_record);
} process_records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PROCESS_RING_BYTES);
} process_ring SEC(".maps");

/* Returns the PID in the loader's namespace, or 0 if the process is not visible there. */
static __always_inline uint32_t process_of(struct task_struct *task)
{
	return number_in(BPF_CORE_READ(task, group_leader, thread_pid), pid_namespace);
}

static __always_inline struct process_record *record_of(uint32_t pid)
{
	return pid ? bpf_map_lookup_elem(&process_records, &pid) : 0;
}

/* If the ring is full, the agent's next scan finds a process that is still running. */
static __always_inline int tell(uint32_t pid, enum process_event_kind kind)
{
	const struct process_record *record = record_of(pid);
	struct process_event event = { pid, kind, { 0 } };

	if (record)
		event.record = *record;
	if (pid && bpf_ringbuf_output(&process_ring, &event, sizeof(event), 0) && record &&
	    (kind == PROCESS_EVENT_FORK || (kind == PROCESS_EVENT_EXEC && record->cover)))
		__sync_fetch_and_add(&lost_programs[event.record.set_id % PROCESS_LOSS_COUNTERS],
				     1);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(uint64_t *arguments)
{
	uint32_t pid = process_of((void *)arguments[0]);
	struct process_record *record = record_of(pid);

	tell(pid, PROCESS_EVENT_EXEC);
	if (record)
		record->cover = 0;
	return 0;
}

SEC("tp_btf/task_rename")
int on_rename(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	return task->pid == task->tgid && task->mm ? tell(process_of(task), PROCESS_EVENT_OTHER)
						   : 0;
}

/* Arguments: the cgroup, its path, the task. */
SEC("tp_btf/cgroup_attach_task")
int on_move(uint64_t *arguments)
{
	return tell(process_of((void *)arguments[2]), PROCESS_EVENT_OTHER);
}

SEC("tp_btf/sched_process_fork")
int on_fork(uint64_t *arguments)
{
	struct task_struct *child = (void *)arguments[1];
	uint32_t pid = child->pid == child->tgid ? process_of((void *)arguments[0]) : 0;
	struct process_record *parent = record_of(pid);
	struct process_record record = { 0 };

	if (!parent)
		return 0;
	record.set_id = parent->set_id;
	record.cover = parent->cover;
	pid = process_of(child);
	if (bpf_map_update_elem(&process_records, &pid, &record, BPF_NOEXIST) && !record.cover)
		__sync_fetch_and_add(&lost_programs[record.set_id % PROCESS_LOSS_COUNTERS], 1);
	return record.cover ? 0 : tell(pid, PROCESS_EVENT_FORK);
}

SEC("tp_btf/signal_deliver")
int on_signal(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint32_t signal = (uint32_t)arguments[0];
	uint32_t pid = signal < 32 && (FAULT_SIGNALS >> signal & 1) ? process_of(task) : 0;
	struct process_record *record = record_of(pid);
	struct pid *thread = BPF_CORE_READ(task, thread_pid);
	struct upid *own = number_at(thread, BPF_CORE_READ(thread, level));

	if (record)
		record->fault_tid = BPF_CORE_READ(own, nr);
	return 0;
}

/* Each thread comes here before the process's pidfd is readable. */
SEC("tp_btf/sched_process_exit")
int on_exit(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	uint32_t pid = task->signal->live.counter ? 0 : process_of(task);
	struct process_record *record = record_of(pid);

	if (!record)
		return 0;
	record->status = task->signal->group_exit_code;
	record->is_oom = task->signal->oom_mm != 0;
	if (record->is_kept)
		return 0;
	if (record->status & STATUS_SIGNAL_MASK)
		tell(pid, PROCESS_EVENT_KILL);
	bpf_map_delete_elem(&process_records, &pid);
	return 0;
}
