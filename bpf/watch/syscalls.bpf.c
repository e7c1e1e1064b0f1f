/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* --syscalls: times each system call, for a leaf under its span or for a slow call's account. */
#include "ring.bpf.h"

#define SYSCALL_NUMBERS 4096

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHARGE_KEYS_MAX);
	__type(key, struct charge_key);
	__type(value, struct bucket_totals);
} syscalls SEC(".maps");

SEC("tp_btf/sys_enter")
int on_syscall_enter(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t number = arguments[1];
	struct watched_thread *thread;
	struct charge_key key;

	if (!may_be_watched(pid_of(task)) || number >= SYSCALL_NUMBERS)
		return 0;
	thread = watch_thread(task);
	if (!thread)
		return 0;
	key = find_charge_key(task, thread, 0);
	if (!key.address)
		return 0;
	thread->syscall = (uint32_t)number + 1;
	key.syscall = globals.syscalls_are_leaves ? (uint16_t)(number + 1) : 0;
	thread->key = key;
	thread->syscall_since = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sys_exit")
int on_syscall_exit(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread *thread = may_be_watched(pid_of(task)) ? thread_of(task) : 0;
	struct bucket_totals blank = { 0 }, *totals;
	struct event event;
	struct charge_key key;

	if (!thread || !thread->syscall_since)
		return 0;
	event = event_of(EVENT_SYSCALL, task, thread, thread->syscall_since, bpf_ktime_get_ns());
	key = thread->key;
	key.bucket = bucket_of(event.end - event.start);
	totals = key.syscall ? find_or_add(&syscalls, &key, &blank) : 0;
	if (totals) {
		totals->settled_nanos = event.end;
		__sync_fetch_and_add(&totals->nanos, event.end - event.start);
		__sync_fetch_and_add(&totals->calls, 1);
	}
	/* This comes last, so that the loader always finds the call in one map or the other. */
	thread->syscall_since = 0;
	if (globals.syscalls_are_events)
		ring_send(&event, sizeof(event));
	return 0;
}
