/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Describes the running thread to the loader as a waker: the one that ends another thread's wait,
 * by waking it or by leaving it a CPU.
 */
#ifndef WAKER_BPF_H
#define WAKER_BPF_H

#include "kernel_work.bpf.h"
#include "ring.bpf.h"

/* A request's id is looked for in this many of the open spans. */
#define ID_LEVELS_MAX 16

/* As in struct arena_node. */
struct node_id {
	uint64_t id, start_plus_1;
};

/*
 * Returns true if the running task is itself the waker. A timer or a disk wakes a thread from an
 * interrupt, on top of whichever task was running. If the interrupt came from user space, the task
 * is in no system call.
 */
static __always_inline int is_own_doing(struct task_struct *task, const void *on_stack)
{
	return syscall_code(task) && is_on_own_stack(task, on_stack);
}

/* Returns true if the node's call that began at `start` has an id. */
static __always_inline int read_id(uint64_t node, uint64_t start, uint64_t *id)
{
	struct node_id found;

	bpf_probe_read_user(&found, sizeof(found), (void *)(node + NODE_ID_OFFSET));
	*id = found.id;
	return found.start_plus_1 == start + 1;
}

/* Not static, so that it is verified once: inside the loop, Linux 6.1 gives up on it. */
__noinline int send_long_call(uint64_t log, uint64_t number)
{
	struct long_call_event call = { .event = { .kind = EVENT_LONG_CALL,
						   .pid = current_owner(),
						   .tid = (uint32_t)current_ids() } };

	/* A long call has the layout of an event's last three words. */
	if (bpf_probe_read_user(&call.event.address, sizeof(struct long_call),
				&((struct long_calls *)log)->calls[number % LONG_CALLS]))
		return 0;
	if (read_id(call.event.address, call.event.start, &call.id))
		call.event.kind = EVENT_LONG_CALL_WITH_ID;
	ring_send(&call, sizeof(call));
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

/* Not static, for the same reason as send_long_call. */
__noinline int describe_spans(struct wake_event *wake, uint64_t top)
{
	if (!wake)
		return 0;
	wake->frames[0].address = top;
	for (uint32_t level = 0; level < ID_LEVELS_MAX; level++) {
		uint64_t node = node_below(top, level + 1);
		uint64_t start = node ? read_word(node + NODE_START_OFFSET) : 0;

		if (node && level < WAKER_FRAMES)
			wake->frames[level] = (struct waker_frame){ node, start };
		/* A root has no start. */
		if (!start)
			break;
		if (!wake->id_start && read_id(node, start, &wake->id))
			wake->id_start = start;
	}
	return 0;
}

static __always_inline void identify_waker(struct wake_event *wake, struct task_struct *waker)
{
	wake->waker_own_pid = pid_of(waker);
	wake->waker_tid = tid_of(waker);
}

/* `thread` is NULL for an exiting thread, which has lost its entry but may end a join. */
static __always_inline void describe_watched(struct wake_event *wake, struct task_struct *waker,
					     struct watched_thread *thread,
					     const struct watched_process *process)
{
	wake->waker_pid = process->owner;
	identify_waker(wake, waker);
	bpf_get_current_comm(wake->waker_command, sizeof(wake->waker_command));
	if (is_kernel_worker(waker))
		return;
	if (settings.kernel_keeps_spans)
		describe_functions(wake, waker);
	if (settings.kernel_keeps_spans || !process->top_offset)
		return;
	describe_spans(wake, read_word(THREAD_POINTER(waker) + process->top_offset));
	send_long_calls(thread, read_word(THREAD_POINTER(waker) + process->long_calls_offset));
}

static __always_inline void describe_outsider(struct wake_event *wake, struct task_struct *waker)
{
	identify_waker(wake, waker);
	BPF_CORE_READ_INTO(&wake->waker_command, waker, group_leader, comm);
}

/*
 * A packet to a local socket is delivered in a soft interrupt, which has a stack of its own. So a
 * process that is sending counts as the waker too, of a thread that may be waiting for a socket.
 */
static __always_inline int may_have_sent(struct task_struct *waker, struct task_struct *woken)
{
	int number = (int)syscall_code(waker) - 1, waits_in = (int)syscall_code(woken) - 1;

	return SYSCALL_SENDS(number) && waits_in >= 0 && waits_in != SYSCALL_FUTEX &&
	       !SYSCALL_SLEEPS(waits_in) && !waits_for_io(woken);
}

/* Sets the event's kind, unless the wake-up is no thread's doing. */
static __always_inline void describe_waker(struct wake_event *wake, struct task_struct *woken,
					   const void *on_stack)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	const struct watched_process *process;

	if ((waker->flags & PF_KTHREAD) || !waker->pid ||
	    !(is_own_doing(waker, on_stack) || may_have_sent(waker, woken)))
		return;
	process = may_be_watched(pid_of(waker)) ? process_of(waker) : 0;
	wake->event.kind = process ? EVENT_WOKEN : EVENT_WOKEN_FROM_OUTSIDE;
	if (process)
		describe_watched(wake, waker, watch_thread(waker), process);
	else
		describe_outsider(wake, waker);
}

#endif
