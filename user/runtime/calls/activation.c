/* SPDX-License-Identifier: MIT */
#include "runtime/calls/activation.h"

#include "runtime/calls/ending.h"
#include "runtime/calls/fiber_switches.h"
#include "runtime/calls/sampling.h"
#include "runtime/calls/self_timing.h"
#include "runtime/memory/stack.h"
#include "runtime/memory/tree.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

static void set_active(struct thread *thread, bool active)
{
	thread->active = active;
	thread->counts = false;
	spanbpf_set_gates(thread);
	/* Release: pairs with the loader's acquire, before it reads activated_cycles. */
	if (spanbpf_process.header && (thread->shard->state_changes & 1) != active)
		__atomic_store_n(&thread->shard->state_changes, thread->shard->state_changes + 1,
				 __ATOMIC_RELEASE);
}

uint64_t spanbpf_attach_moment(uint64_t now)
{
	uint64_t attach = LOAD(spanbpf_process.control->attach_cycles);

	return attach == 0 || attach > now ? now : attach;
}

/*
 * Opens a node for each span that was entered while the thread was idle. The thread has passed no
 * site since the semaphores rose, so those spans have been open at least since the attach, and
 * their durations count from the attach. Their nodes' totals count only from now, because the
 * loader has been reading the idle stack and has added the earlier time itself.
 */
static void wake(struct thread *thread, uint64_t now)
{
	uint64_t attach = LOAD(spanbpf_process.control->attach_cycles);
	uint64_t start = spanbpf_attach_moment(now);

	if (!thread->root)
		thread->root = spanbpf_make_root(thread);
	if (!thread->root)
		return;
	if (start < thread->idle_since_cycles)
		start = thread->idle_since_cycles;
	spanbpf_stack_compact(thread);
	spanbpf_restart_self_timing(thread);
	spanbpf_restart_sampling(thread, now);
	if (attach == 0 || thread->shard->activated_cycles < attach)
		STORE(thread->shard->activated_cycles, now);
	set_active(thread, true);
	thread->frames[0].node = thread->root;
	for (struct spanbpf_frame *frame = &thread->frames[1]; frame < spanbpf_top; frame++) {
		struct arena_node *node = spanbpf_child_for(thread, frame);

		if (!node) {
			while (spanbpf_top > frame)
				spanbpf_expect_stray_leave((--spanbpf_top)->mark);
			break;
		}
		spanbpf_close_if_left_open(thread, node);
		node_open(node, start, now);
		SIGNAL_FENCE();
		frame->node = node;
	}
}

void spanbpf_forget_nodes(struct thread *thread)
{
	for (uint32_t depth = thread->ready_frames; depth > 0; depth--)
		thread->frames[depth - 1].node = NULL;
	set_active(thread, false);
}

/* Stops the clocks of the open spans without counting them: they have not ended. */
void spanbpf_fall_idle(struct thread *thread)
{
	uint64_t now = stopwatch();

	for (uint32_t depth = thread->ready_frames - 1; depth > 0; depth--) {
		struct arena_node *node = thread->frames[depth].node;

		thread->frames[depth].node = NULL;
		SIGNAL_FENCE();
		if (!spanbpf_process.header || !node)
			continue;
		if (node_is_open(node))
			node_close(node, now);
		else if (node_is_open_untimed(node))
			ADD(node->untimed, -1);
		node_take_earlier(node);
	}
	thread->idle_since_cycles = now;
	spanbpf_forget_nodes(thread);
}

uint64_t spanbpf_follow_semaphores(struct thread *thread)
{
	uint64_t now;

	if (!spanbpf_semaphores || !spanbpf_process.header) {
		if (thread->active)
			spanbpf_fall_idle(thread);
		return 0;
	}
	now = stopwatch();
	if (!thread->active)
		wake(thread, now);
	return now;
}

struct thread *spanbpf_catch_up(void)
{
	struct thread *thread = spanbpf_runtime.elected ? NULL : current_thread();

	if (!thread || !spanbpf_semaphores || !spanbpf_process.header)
		return NULL;
	if (!thread->active && begin_work(thread, (uintptr_t)__builtin_frame_address(0))) {
		spanbpf_follow_semaphores(thread);
		end_work(thread);
	}
	return thread->active ? thread : NULL;
}
