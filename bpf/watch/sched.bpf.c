/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * --sched: times each absence, which is a time that a thread spends off its CPU. The thread is
 * blocked until it is woken, and then waits on a run queue. The loader is also told who woke the
 * thread, and what the waker had been doing.
 */
#include "run_queue.bpf.h"
#include "stack.bpf.h"

/* Without --slow, a shorter wait for a CPU sends no event, and is blamed as running time. */
#define RUN_QUEUE_EVENT_NANOS 20000

/* Saves the stack at every block. By the wake-up, the thread's memory is out of BPF's reach. */
static __always_inline void save_stack(void *context, struct task_struct *task,
				       const struct watched_thread *thread)
{
	struct stack_event *blank = scratch_stack(), *copy;
	uint32_t tid = tid_of(task);

	copy = blank && has_stack(task) ? find_or_add(&blocked_stacks, &tid, blank) : 0;
	if (!copy)
		return;
	copy->event = event_of(EVENT_BLOCKED_STACK, task, thread, 0, 0);
	copy->event.syscall = thread->key.syscall;
	copy->in_kernel = 0;
	copy_stack(copy, task, thread);
	copy_kernel_stack(copy, context, 0);
	copy->event.start = thread->absent_since;
}

/* A wait shorter than the sampling period is sent at random, and then stands for a whole period. */
static __always_inline void send_saved_stack(const struct event *wait)
{
	struct stack_event *copy;

	if (wait->end - wait->start <= bpf_get_prandom_u32() % globals.sample_nanos)
		return;
	copy = bpf_map_lookup_elem(&blocked_stacks, &wait->tid);
	if (!copy || copy->event.start != wait->start)
		return;
	copy->event.end = wait->end;
	send_stack(copy);
}

static __always_inline struct event
blocked_until(struct task_struct *task, const struct watched_thread *thread, uint64_t nanos)
{
	struct event wait = event_of(EVENT_BLOCKED, task, thread, thread->absent_since, nanos);

	if (thread->kernel_work)
		wait.syscall = thread->kernel_work;
	return wait;
}

/* A kernel can fail to report a wake-up. Such an absence counts as blocked, as most of it was. */
static __always_inline void make_up_waking(struct task_struct *task, struct watched_thread *thread,
					   uint64_t nanos)
{
	struct event wait = blocked_until(task, thread, nanos);

	if (wait.end < wait.start)
		return;
	thread->woken_at = wait.end;
	if (settings.stacks)
		send_saved_stack(&wait);
	ring_send(&wait, sizeof(wait));
}

/* If the wait for a CPU was long enough to have a cause, it is left in `caused` to be sent. */
static __noinline void end_absence(struct task_struct *task, uint64_t nanos_ago,
				   struct event *caused)
{
	struct watched_thread *thread = thread_of(task);
	uint64_t since = thread ? thread->absent_since : 0, end;
	struct charges *charges;
	struct event event;

	if (!since)
		return;
	end = bpf_ktime_get_ns() - nanos_ago;
	if (thread->blocked && !thread->woken_at && !thread->woke_early)
		make_up_waking(task, thread, end);
	thread->woke_early = 0;
	event = event_of(EVENT_RUN_QUEUE, task, thread, thread->woken_at ? thread->woken_at : since,
			 end);
	if (nanos_ago && event.end < event.start)
		event.end = event.start;
	charges = event.end < event.start ? 0 : charges_at(&thread->key);
	/* This comes last, so that the loader finds the absence either here or in the totals. */
	thread->absent_since = 0;
	if (!charges)
		return;
	charges->settled_nanos = event.end;
	__sync_fetch_and_add(&charges->amounts[CHARGE_BLOCKED_NANOS], event.start - since);
	__sync_fetch_and_add(&charges->amounts[CHARGE_RUN_QUEUE_NANOS], event.end - event.start);
	if (thread->blocked)
		__sync_fetch_and_add(&charges->amounts[CHARGE_VOLUNTARY_SWITCHES], 1);
	else
		__sync_fetch_and_add(&charges->amounts[CHARGE_INVOLUNTARY_SWITCHES], 1);
	if (caused && event.end - event.start > CAUSED_WAIT_NANOS)
		*caused = event;
	else if (globals.syscalls_are_events || event.end - event.start > RUN_QUEUE_EVENT_NANOS)
		ring_send(&event, sizeof(event));
}

/* A kernel can fail to report a switch. The CPU time used since then gives its moment. */
static __always_inline void make_up_return(struct task_struct *task,
					   const struct watched_thread *thread)
{
	if (thread && thread->absent_since && thread->cpu_nanos)
		end_absence(task, task->se.sum_exec_runtime - thread->cpu_nanos, 0);
}

/* Not inline, so that other processes' events save no registers. */
static __noinline void begin_absence(void *context, struct task_struct *task, uint32_t sleep_state)
{
	int blocked = sleep_state != 0;
	struct watched_thread *thread = watch_thread(task);

	if (!thread)
		return;
	make_up_return(task, thread);
	thread->cpu_nanos = task->se.sum_exec_runtime;
	if (!thread->syscall_since)
		thread->key = find_charge_key(task, thread, 1);
	if (!thread->key.address)
		return;
	if (blocked) {
		struct pt_regs *registers = (void *)bpf_task_pt_regs(task);

		thread->syscall = syscall_code(task);
		thread->futex =
			thread->syscall == SYSCALL_FUTEX + 1 ? SYSCALL_ARGUMENT(registers) : 0;
		thread->kernel_work = blocking_work(task, sleep_state);
	}
	thread->blocked = blocked;
	thread->is_throttled = !blocked && is_throttled(task);
	thread->woken_at = 0;
	thread->absent_since = bpf_ktime_get_ns();
	if (blocked && settings.stacks)
		save_stack(context, task, thread);
}

static __always_inline void give_cpu(struct task_struct *task, struct task_struct *last)
{
	struct event caused = { 0 };

	end_absence(task, 0, &caused);
	if (caused.end)
		send_run_queue(task, last, &caused);
}

/* Arguments: whether it was preempted, the task that leaves, the one that comes, the old state. */
SEC("tp_btf/sched_switch")
int on_switch(uint64_t *arguments)
{
	struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];

	if (may_be_watched(pid_of(leaving)))
		begin_absence(arguments, leaving, (__u8)arguments[0] ? 0 : (uint32_t)arguments[3]);
	if (may_be_watched(pid_of(coming)))
		give_cpu(coming, leaving);
	return 0;
}

/* This runs before on_exit forgets the thread, since this file is linked, and so attached, first.
 */
SEC("tp_btf/sched_process_exit")
int on_sched_exit(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	if (may_be_watched(pid_of(task)))
		make_up_return(task, thread_of(task));
	return 0;
}

static __noinline void end_blocking(struct task_struct *task, const void *on_stack)
{
	struct watched_thread *thread = thread_of(task);
	struct wake_event wake;

	if (!thread)
		return;
	if (!thread->absent_since) {
		thread->woke_early = 1;
		return;
	}
	if (!thread->blocked || thread->woken_at)
		return;
	wake = (struct wake_event){ .event = blocked_until(task, thread, bpf_ktime_get_ns()),
				    .futex = thread->futex };
	thread->woken_at = wake.event.end > wake.event.start ? wake.event.end : wake.event.start;
	if (settings.stacks)
		send_saved_stack(&wake.event);
	thread->is_throttled = is_throttled(task);
	describe_waker(&wake, task, on_stack);
	if (wake.event.kind != EVENT_BLOCKED)
		ring_send(&wake, sizeof(wake));
	else
		ring_send(&wake.event, sizeof(wake.event));
}

/* Unlike sched_wakeup, this runs in the waker. */
SEC("tp_btf/sched_waking")
int on_waking(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	if (may_be_watched(pid_of(task)))
		end_blocking(task, arguments);
	return 0;
}
