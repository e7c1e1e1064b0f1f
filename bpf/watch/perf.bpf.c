/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* --faults and --counters: run on perf events. The link's cookie says what to charge. */
#include "charge.bpf.h"

static __always_inline void charge_current(void *sample, uint64_t amount, int in_runtime_too)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread *thread = may_be_watched(pid_of(task)) ? watch_thread(task) : 0;
	struct charges *charges;
	struct charge_key key;
	uint64_t kind;

	if (!thread)
		return;
	key = thread->syscall_since ? thread->key : find_charge_key(task, thread, in_runtime_too);
	charges = key.address ? charges_at(&key) : 0;
	kind = bpf_get_attach_cookie(sample);
	if (charges && kind < CHARGE_KINDS)
		__sync_fetch_and_add(&charges->amounts[kind], amount);
}

/* The runtime's own faults, on new pages of its arena, are not the program's. */
SEC("perf_event")
int on_fault(struct bpf_perf_event_data *sample)
{
	charge_current(sample, 1, 0);
	return 0;
}

/* Runs each time that a counter has gone through its period. */
SEC("perf_event")
int on_counter(struct bpf_perf_event_data *sample)
{
	charge_current(sample, sample->sample_period, 1);
	return 0;
}
