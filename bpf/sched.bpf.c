/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* --sched: times each absence from the CPU, blocked until the wake-up and waiting after it. */
#include "place.bpf.h"

/* By thread id. The loader reads it too, for absences that have not ended. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHARGE_THREADS_MAX);
	__type(key, uint32_t);
	__type(value, struct absence);
} absences SEC(".maps");

static __always_inline void begin_absence(struct task_struct *task, int blocked)
{
	uint32_t tid = task->pid;
	struct absence absence = { find_place(task, 1), bpf_ktime_get_ns(),
				   blocked ? CHARGE_BLOCKED_NANOS : CHARGE_RUN_QUEUE_NANOS };
	struct absence *known = bpf_map_lookup_elem(&absences, &tid);

	if (!absence.place.address || (task->flags & PF_EXITING)) {
		if (known)
			bpf_map_delete_elem(&absences, &tid);
		return;
	}
	if (known)
		*known = absence;
	else if (bpf_map_update_elem(&absences, &tid, &absence, BPF_ANY))
		lose_event();
	if (blocked)
		charge(&absence.place, CHARGE_VOLUNTARY_SWITCHES, 1);
	else
		charge(&absence.place, CHARGE_INVOLUNTARY_SWITCHES, 1);
}

/* Charges the absence so far. It goes on, on a run queue, unless the thread now has a CPU. */
static __always_inline void settle_absence(struct task_struct *task, int has_cpu)
{
	uint32_t tid = task->pid;
	struct absence *known = bpf_map_lookup_elem(&absences, &tid);
	struct absence absence;
	struct charges *charges;
	uint64_t now;

	if (!known || !known->since_nanos)
		return;
	absence = *known;
	now = bpf_ktime_get_ns();
	known->since_nanos = has_cpu ? 0 : now;
	known->charge = CHARGE_RUN_QUEUE_NANOS;
	charges = now < absence.since_nanos ? 0 : charges_at(&absence.place);
	if (!charges)
		return;
	charges->settled_nanos = now;
	if (absence.charge == CHARGE_BLOCKED_NANOS)
		__sync_fetch_and_add(&charges->amounts[CHARGE_BLOCKED_NANOS],
				     now - absence.since_nanos);
	else
		__sync_fetch_and_add(&charges->amounts[CHARGE_RUN_QUEUE_NANOS],
				     now - absence.since_nanos);
}

/* Arguments: whether it was preempted, the task that leaves, the one that comes, the old state. */
SEC("tp_btf/sched_switch")
int on_switch(uint64_t *arguments)
{
	struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];

	if (may_be_watched(leaving->tgid))
		begin_absence(leaving, !(__u8)arguments[0] && (uint32_t)arguments[3]);
	if (may_be_watched(coming->tgid))
		settle_absence(coming, 1);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	if (may_be_watched(task->tgid))
		settle_absence(task, 0);
	return 0;
}
