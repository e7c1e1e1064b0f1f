/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Tells the loader why a thread waited for a CPU: a cgroup's quota, or another thread. */
#ifndef RUN_QUEUE_BPF_H
#define RUN_QUEUE_BPF_H

#include "waker.bpf.h"

/* A shorter wait is mostly the time that a CPU takes to wake, and is given no cause. */
#define CAUSED_WAIT_NANOS 100000
#define GROUP_LEVELS_MAX 8
#define NO_QUOTA (~0ULL)

/* A kernel may be built without quotas. */
static __always_inline int has_quotas(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count);
}

/* The count includes the groups above the task's own. */
static __always_inline int is_throttled(const struct task_struct *task)
{
	return has_quotas() && task->se.cfs_rq->throttle_count > 0;
}

/* Reports the tightest quota of the task's group and of those above it. */
static __noinline void send_throttled(struct task_struct *task, const struct event *wait)
{
	struct throttle_event throttle = { .event = *wait };
	struct task_group *group;

	if (!has_quotas())
		return;
	throttle.event.kind = EVENT_THROTTLED;
	group = BPF_CORE_READ(task, sched_task_group);
	for (int level = 0; group && level < GROUP_LEVELS_MAX; level++) {
		uint64_t quota = BPF_CORE_READ(group, cfs_bandwidth.quota);
		uint64_t period = BPF_CORE_READ(group, cfs_bandwidth.period);

		/* A period is at most a second, so these products of microseconds fit. */
		if (quota != NO_QUOTA && (!throttle.period_nanos ||
					  (quota >> 10) * (throttle.period_nanos >> 10) <
						  (throttle.quota_nanos >> 10) * (period >> 10))) {
			throttle.quota_nanos = quota;
			throttle.period_nanos = period;
		}
		group = BPF_CORE_READ(group, parent);
	}
	ring_send(&throttle, sizeof(throttle));
}

/* `last` is the running task, which is leaving the CPU. */
static __noinline void send_cpu_taken(struct task_struct *last, const struct event *wait)
{
	struct watched_thread *thread = thread_of(last);
	struct wake_event taken = { .event = *wait };

	taken.event.kind = EVENT_CPU_TAKEN;
	taken.turn_nanos = last->se.sum_exec_runtime - last->se.prev_sum_exec_runtime;
	if (thread)
		describe_watched(&taken, last, thread, &thread->process);
	else
		describe_outsider(&taken, last);
	ring_send(&taken, sizeof(taken));
}

static __always_inline void send_run_queue(struct task_struct *task, struct task_struct *last,
					   struct event *wait)
{
	const struct watched_thread *thread = thread_of(task);

	if (thread && thread->is_throttled)
		send_throttled(task, wait);
	else if (last->pid)
		send_cpu_taken(last, wait);
	else
		ring_send(wait, sizeof(*wait));
}

#endif
