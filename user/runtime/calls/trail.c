/* SPDX-License-Identifier: MIT */
/*
 * With --slow, a thread keeps the calls that have ended inside its open spans, since any of those
 * spans may turn out to be slow. When the trail fills, the short calls of one path are added
 * together, so a slow call's children keep their exact counts and times however many they were.
 */
#include "runtime/calls/trail.h"

#include "runtime/state/node.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* A call keeps its own entry if it took this share of the enclosing open span's time so far. */
#define ALONE_SHARE 32

/* Moves `*frame` up to the first open span that began after `cycles`, and returns its start. */
static uint64_t next_boundary(const struct spanbpf_frame **frame, uint64_t cycles)
{
	for (; *frame < thread_top; ++*frame) {
		const struct arena_node *node = (*frame)->node;

		if (node && node->start_cycles > cycles)
			return node->start_cycles;
	}
	return UINT64_MAX;
}

/* Calls are joined only within a section of the trail that lies in the same open spans. */
static void join_short_calls(struct thread *thread, uint64_t now)
{
	const struct spanbpf_frame *frame = &thread->frames[1];
	const struct arena_node *outermost = frame->node;
	uint64_t boundary = 0, alone_cycles = 0;
	uint32_t kept = 0, section = 0;

	for (uint32_t next = outermost ? spanbpf_trail_since(thread, outermost->start_cycles)
				       : thread->trail_count;
	     next < thread->trail_count; next++) {
		struct trail_call call = thread->trail[next];
		struct arena_node *node = &thread->arena.nodes[call.node];
		struct trail_call *joined = &thread->trail[node->trail_index % TRAIL_CALLS];

		if (call.start >= boundary) {
			boundary = next_boundary(&frame, call.start);
			alone_cycles =
				((boundary < now ? boundary : now) - call.start) / ALONE_SHARE;
			section = kept;
		}
		if (call.calls == 1 && call.cycles > alone_cycles) {
			thread->trail[kept++] = call;
		} else if (node->trail_index >= section && node->trail_index < kept &&
			   joined->node == call.node && joined->calls < UINT32_MAX - call.calls &&
			   (joined->calls > 1 || joined->cycles <= alone_cycles)) {
			joined->cycles += call.cycles;
			joined->calls += call.calls;
		} else {
			node->trail_index = kept;
			thread->trail[kept++] = call;
		}
	}
	thread->trail_count = kept;
}

static void drop_older_half(struct thread *thread)
{
	uint32_t dropped = thread->trail_count / 2;

	for (uint32_t index = 0; index < dropped; index++)
		if (thread->trail[index].start > thread->trail_cut_cycles)
			thread->trail_cut_cycles = thread->trail[index].start;
	thread->trail_count -= dropped;
	memmove(thread->trail, thread->trail + dropped,
		thread->trail_count * sizeof(*thread->trail));
}

void spanbpf_trail_add(struct thread *thread, const struct arena_node *node, uint64_t cycles)
{
	uint64_t end = node->start_cycles + cycles;

	if (thread->trail_count >= TRAIL_CALLS) {
		join_short_calls(thread, end);
		if (thread->trail_count > TRAIL_CALLS / 4 * 3)
			drop_older_half(thread);
	}
	trail_append(thread, node, node->kind == NAME_RECORD ? end : node->start_cycles, cycles);
}

uint32_t spanbpf_trail_since(const struct thread *thread, uint64_t start)
{
	uint32_t first = thread->trail_count;

	while (first && thread->trail[first - 1].start >= start)
		first--;
	return first;
}
