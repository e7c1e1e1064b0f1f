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
static __always_inline void save_stack(struct task_struct *task,
				       const struct watched_thread *thread)
{
	struct stack_event *blank = scratch_stack(), *copy;
	uint32_t tid = tid_of(task);

	copy = blank && has_stack(task) ? find_or_add(&blocked_stacks, &tid, blank) : 0;
	if (!copy)
		return;
	copy->event = event_of(EVENT_BLOCKED_STACK, task, thread, 0, 0);
	copy->event.syscall = thread->key.syscall;
	copy_stack(copy, task, thread);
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

/* A kernel can fail to report a wake-up. Such an absence counts as blocked, as most of it was. */
static __always_inline void make_up_waking(struct task_struct *task, struct watched_thread *thread,
					   uint64_t nanos)
{
	struct event wait = event_of(EVENT_BLOCKED, task, thread, thread->absent_since, nanos);

	if (wait.end < wait.start)
		return;
	thread->woken_at = wait.end;
	if (settings.stacks)
		send_saved_stack(&wait);
	ring_send(&wait, sizeof(wait));
}

static __noinline void end_absence(struct task_struct *task, struct task_struct *last,
				   uint64_t nanos_ago)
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
	if (globals.syscalls_are_events || event.end - event.start > RUN_QUEUE_EVENT_NANOS)
		send_run_queue(task, last, thread, &event);
}

/* Not inline, so that other processes' events save no registers. */
static __noinline void begin_absence(struct task_struct *task, int blocked)
{
	struct watched_thread *thread = watch_thread(task);

	if (!thread)
		return;
	/* A kernel can fail to report a switch. The CPU time used since then gives its moment. */
	if (thread->absent_since && thread->cpu_nanos)
		end_absence(task, task, task->se.sum_exec_runtime - thread->cpu_nanos);
	thread->cpu_nanos = task->se.sum_exec_runtime;
	if (!thread->syscall_since)
		thread->key = find_charge_key(task, thread, 1);
	if (!thread->key.address)
		return;
	if (blocked) {
		struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
		int number = SYSCALL_NUMBER(registers);

		thread->syscall = number < 0 ? 0 : (uint32_t)number + 1;
		thread->futex = number == SYSCALL_FUTEX ? SYSCALL_ARGUMENT(registers) : 0;
	}
	thread->blocked = blocked;
	thread->is_throttled = !blocked && is_throttled(task);
	thread->woken_at = 0;
	thread->absent_since = bpf_ktime_get_ns();
	if (blocked && settings.stacks)
		save_stack(task, thread);
}

/* Arguments: whether it was preempted, the task that leaves, the one that comes, the old state. */
SEC("tp_btf/sched_switch")
int on_switch(uint64_t *arguments)
{
	struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];

	if (may_be_watched(pid_of(leaving)))
		begin_absence(leaving, !(__u8)arguments[0] && (uint32_t)arguments[3]);
	if (may_be_watched(pid_of(coming)))
		end_absence(coming, leaving, 0);
	return 0;
}

/*
 * Returns true if the running task is itself the waker. A timer or a disk wakes a thread from an
 * interrupt, on top of whichever task was running. If the interrupt came from user space, the task
 * is in no system call. Any other interrupt runs on a stack of its own.
 */
static __always_inline int is_own_doing(struct task_struct *task, const void *on_stack)
{
	struct pt_regs *registers = (void *)bpf_task_pt_regs(task);

	/* Only comparisons: Linux 6.1 refuses to subtract a number from such a pointer. */
	return SYSCALL_NUMBER(registers) >= 0 && on_stack >= task->stack &&
	       on_stack < (const void *)registers;
}

/* Not static, so that it is verified once: inside the loop, Linux 6.1 gives up on it. */
__noinline int send_long_call(uint64_t log, uint64_t number)
{
	uint64_t id = current_ids();
	struct event event = { .kind = EVENT_LONG_CALL,
			       .pid = current_owner(),
			       .tid = (uint32_t)id };

	/* A long call has the layout of an event's last three words. */
	if (!bpf_probe_read_user(&event.address, sizeof(struct long_call),
				 &((struct long_calls *)log)->calls[number % LONG_CALLS]))
		ring_send(&event, sizeof(event));
	return 0;
}

static __always_inline void send_long_calls(struct watched_thread *thread, uint64_t log)
{
	uint64_t count = read_word(log), unsent = count - (thread ? thread->long_calls_sent : 0);

	if (thread)
		thread->long_calls_sent = count;
	if (unsent > count)
		unsent = count;
	if (unsent > LONG_CALLS)
		unsent = LONG_CALLS;
	for (uint64_t sent = 0; sent < LONG_CALLS && sent < unsent; sent++)
		send_long_call(log, count - unsent + sent);
}

static __always_inline void describe_functions(struct wake_event *wake, struct task_struct *waker)
{
	struct function_stack *stack = function_stack_of(waker);

	for (uint64_t level = 0; stack && level < WAKER_FRAMES && level < stack->depth; level++) {
		const struct function_frame *frame = frame_at(stack, stack->depth - level);

		wake->frames[level] =
			(struct waker_frame){ SPAN_ADDRESS_IN_KERNEL | frame->node, frame->start };
	}
}

/*
 * Returns false for an unwatched waker. An exiting thread has lost its entry, but may end a join.
 */
static __always_inline int describe_waker(struct wake_event *wake, struct task_struct *waker)
{
	struct watched_thread *thread = watch_thread(waker);
	const struct watched_process *process = thread ? &thread->process : process_of(waker);
	uint64_t top;

	if (!process)
		return 0;
	wake->event.kind = EVENT_WOKEN;
	wake->waker_pid = process->owner;
	identify_waker(wake, waker);
	if (settings.kernel_keeps_spans)
		describe_functions(wake, waker);
	if (settings.kernel_keeps_spans || !process->top_offset)
		return 1;
	top = read_word(THREAD_POINTER(waker) + process->top_offset);
	wake->frames[0].address = top;
	for (int level = 0; level < WAKER_FRAMES; level++) {
		uint64_t node = node_below(top, level + 1);

		if (!node)
			break;
		wake->frames[level] =
			(struct waker_frame){ node, read_word(node + NODE_START_OFFSET) };
		/* A root has no start. */
		if (!wake->frames[level].start)
			break;
	}
	send_long_calls(thread, read_word(THREAD_POINTER(waker) + process->long_calls_offset));
	return 1;
}

/*
 * A packet to a local socket is delivered in a soft interrupt, which has a stack of its own. So a
 * process that is sending counts as the waker too, of any thread that is not waiting for a timer.
 */
static __always_inline int describe_outsider(struct wake_event *wake, struct task_struct *waker,
					     const void *on_stack)
{
	struct pt_regs *registers = (void *)bpf_task_pt_regs(waker);
	int number = SYSCALL_NUMBER(registers), waits_in = (int)wake->event.syscall - 1;

	if ((waker->flags & PF_KTHREAD) || !waker->pid)
		return 0;
	if (!is_own_doing(waker, on_stack) &&
	    !(SYSCALL_SENDS(number) && waits_in >= 0 && waits_in != SYSCALL_FUTEX &&
	      !SYSCALL_SLEEPS(waits_in)))
		return 0;
	wake->event.kind = EVENT_WOKEN_FROM_OUTSIDE;
	identify_waker(wake, waker);
	return 1;
}

static __noinline void end_blocking(struct task_struct *task, const void *on_stack)
{
	struct task_struct *waker = bpf_get_current_task_btf();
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
	wake = (struct wake_event){ .event = event_of(EVENT_BLOCKED, task, thread,
						      thread->absent_since, bpf_ktime_get_ns()),
				    .futex = thread->futex };
	thread->woken_at = wake.event.end > wake.event.start ? wake.event.end : wake.event.start;
	if (settings.stacks)
		send_saved_stack(&wake.event);
	thread->is_throttled = is_throttled(task);
	if (may_be_watched(pid_of(waker)) && process_of(waker)
		    ? is_own_doing(waker, on_stack) && describe_waker(&wake, waker)
		    : describe_outsider(&wake, waker, on_stack))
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
