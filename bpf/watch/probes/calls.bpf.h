/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The tree that BPF keeps for --func and --usdt, and each thread's stack of open calls. */
#ifndef CALLS_BPF_H
#define CALLS_BPF_H

#include "../ring.bpf.h"

/* The last eighth is kept for threads and [other]. */
#define NAMED_NODES_MAX (FUNCTION_NODES_MAX / 8 * 7)
#define EARLY_CALLS 8

struct child_key {
	uint64_t parent, name;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* the engine sets the size */
	__type(key, uint32_t);
	__type(value, struct function_node);
} function_nodes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine sets the size */
	__type(key, struct child_key);
	__type(value, uint32_t);
} function_children SEC(".maps");

/* By a node's index, above 16 bits for the bucket. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine sets the size */
	__type(key, uint64_t);
	__type(value, struct bucket_totals);
} function_buckets SEC(".maps");

enum ending {
	ENDING_DUE,
	ENDING_MISSED, /* its return was missed, unless it began at `stack_pointer` itself */
	ENDING_LATE,   /* its return was missed, even if it began there */
	ENDING_DEATH,
	ENDING_PAIR, /* only the calls of `pairs` are due */
};

/* Ends the calls that were entered at or below a stack pointer, and are deeper than `depth`. */
struct sweep {
	struct function_stack *stack;
	uint64_t stack_pointer, depth, now;
	enum ending ending;
	uint64_t pairs;
};

static __always_inline void lose(enum function_loss cause)
{
	__sync_fetch_and_add(&globals.function_losses[cause], 1);
}

static __always_inline struct function_node *node_at(uint32_t index)
{
	return bpf_map_lookup_elem(&function_nodes, &index);
}

/*
 * Returns 0 if there is no room. A thread that loses a race leaves a spare node that is never used.
 */
static __noinline uint32_t child_of(uint32_t parent, uint64_t name, uint32_t source)
{
	uint32_t most =
		name >> 63 || name < FUNCTION_NAME_OTHER ? NAMED_NODES_MAX : FUNCTION_NODES_MAX;
	struct child_key key = { parent, name };
	uint32_t *known = bpf_map_lookup_elem(&function_children, &key), index;
	struct function_node *node;

	if (known || globals.function_nodes + 1 >= most)
		return known ? *known : 0;
	index = (uint32_t)__sync_fetch_and_add(&globals.function_nodes, 1) + 1;
	node = node_at(index);
	if (!node)
		return 0;
	node->parent = parent;
	node->source = source;
	/* A full barrier: the loader acquires the name before it reads the parent. */
	__sync_lock_test_and_set(&node->name, name);
	bpf_map_update_elem(&function_children, &key, &index, BPF_NOEXIST);
	return index;
}

static __always_inline struct function_stack *current_stack(void)
{
	static struct function_stack blank;
	uint32_t tid = (uint32_t)current_ids();
	struct function_stack *stack = bpf_map_lookup_elem(&function_stacks, &tid);

	if (stack)
		return stack;
	bpf_map_update_elem(&function_stacks, &tid, &blank, BPF_NOEXIST);
	stack = bpf_map_lookup_elem(&function_stacks, &tid);
	if (!stack)
		return 0;
	stack->frames[0].stack_pointer = ~0ULL;
	stack->frames[0].node = globals.per_thread ? child_of(0, FUNCTION_NAME_THREAD | tid, 0) : 0;
	return stack;
}

/* The estimate moves a step towards each call, and so settles where half of them are longer. */
static __always_inline uint64_t unusual_nanos(struct function_node *node, uint64_t nanos)
{
	uint64_t median = node->median_nanos ? node->median_nanos : nanos;
	int is_early = node->early_calls < EARLY_CALLS;
	uint64_t step = (is_early ? median / 2 : median / 16) + 1;

	node->early_calls += is_early;
	node->median_nanos = nanos > median ? median + step : median - step;
	median *= UNUSUAL_TIMES_MEDIAN;
	return is_early ? ~0ULL : median > globals.unusual_nanos ? median : globals.unusual_nanos;
}

/* The calls inside it are not sent: the loader has the long ones already. */
static __noinline void report_if_slow(struct function_node *node,
				      const struct function_frame *frame, uint64_t nanos)
{
	uint64_t unusual = globals.unusual_nanos ? unusual_nanos(node, nanos) : ~0ULL, id;
	struct slow_event *slow;

	if (nanos <= unusual && (!globals.slow_nanos || nanos < globals.slow_nanos))
		return;
	slow = bpf_ringbuf_reserve(&ring, sizeof(*slow), 0);
	if (!slow) {
		__sync_fetch_and_add(&globals.lost_slow_calls, 1);
		return;
	}
	id = current_ids();
	slow->event = (struct event){ EVENT_SLOW_CALL, current_owner(), (uint32_t)id,
				      .address = SPAN_ADDRESS_IN_KERNEL | frame->node };
	slow->report = (struct slow_report){ .start = frame->start,
					     .cycles = nanos,
					     .unusual_cycles = nanos > unusual ? unusual : 0,
					     .tid = (uint32_t)id };
	slow->count = 0;
	slow->own_pid = id >> 32;
	bpf_ringbuf_submit(slow, ring_wake_flag(sizeof(*slow)));
}

static __noinline void count_call(struct function_node *node, const struct function_frame *frame,
				  uint64_t now)
{
	uint64_t nanos = now - frame->start, key = (uint64_t)frame->node << 16 | bucket_of(nanos);
	struct bucket_totals blank = { 0 }, *totals = bpf_map_lookup_elem(&function_buckets, &key);

	if (!totals) {
		bpf_map_update_elem(&function_buckets, &key, &blank, BPF_NOEXIST);
		totals = bpf_map_lookup_elem(&function_buckets, &key);
	}
	if (nanos > node->max_nanos) {
		node->max_start = frame->start;
		node->max_tid = (uint32_t)current_ids();
		node->max_nanos = nanos;
	}
	if (totals) {
		__sync_fetch_and_add(&totals->nanos, nanos);
		__sync_fetch_and_add(&totals->calls, 1);
	} else {
		__sync_fetch_and_add(&node->unbinned_calls, 1);
	}
	if (globals.long_call_nanos && nanos > globals.long_call_nanos)
		ring_send(&(struct event){ EVENT_LONG_CALL, current_owner(),
					   (uint32_t)current_ids(), 0,
					   SPAN_ADDRESS_IN_KERNEL | frame->node, frame->start,
					   now },
			  sizeof(struct event));
}

/*
 * A call whose return address has been overwritten is over, although the stack has grown past it
 * again. The return probe of another tool puts the start of a page there.
 */
static __always_inline int is_overwritten(const struct function_frame *frame)
{
#if defined(__TARGET_ARCH_x86)
	uint64_t word = frame->roles & ROLE_ENTRY ? read_word(frame->stack_pointer) : 0;

	return word % 4096 && frame->identity % 4096 && word != frame->identity;
#else
	return 0;
#endif
}

static __always_inline int is_swept(const struct function_frame *frame, const struct sweep *sweep)
{
	return frame->stack_pointer <= sweep->stack_pointer ||
	       (sweep->ending == ENDING_LATE && is_overwritten(frame));
}

static __always_inline int ends_duly(const struct function_frame *frame, const struct sweep *sweep)
{
	if (frame->roles & ROLE_PAIR)
		return (sweep->pairs >> frame->pair % PAIRS_MAX & 1) != 0;
	return sweep->stack->is_throwing || sweep->ending == ENDING_DUE ||
	       (sweep->ending == ENDING_MISSED && frame->stack_pointer == sweep->stack_pointer);
}

static long end_top_call(uint32_t turn __attribute__((unused)), struct sweep *sweep)
{
	struct function_stack *stack = sweep->stack;
	struct function_frame *frame = frame_at(stack, stack->depth);
	struct function_node *node;

	if (stack->depth <= sweep->depth || !is_swept(frame, sweep))
		return 1;
	stack->depth--;
	stack->is_in_other = 0;
	stack->frameless_pairs = 0;
	node = node_at(frame->node);
	if (!node)
		return 0;
	__sync_fetch_and_add(&node->time, (sweep->now << FUNCTION_OPEN_BITS) - 1);
	if (sweep->ending == ENDING_DEATH) {
		__sync_fetch_and_add(&node->died, 1);
		return 0;
	}
	count_call(node, frame, sweep->now);
	if (globals.slow_nanos | globals.unusual_nanos)
		report_if_slow(node, frame, sweep->now - frame->start);
	if (ends_duly(frame, sweep))
		return 0;
	if ((frame->roles & ENTRY_MAY_JUMP_OUT) && sweep->ending != ENDING_PAIR)
		lose(FUNCTION_LOSS_TAIL_CALLS);
	else
		lose(FUNCTION_LOSS_UNBALANCED);
	return 0;
}

/* Not static, so that its loop is verified once. */
__noinline int sweep_stack(uint64_t stack_pointer, uint64_t depth_and_ending, uint64_t now,
			   uint64_t pairs)
{
	uint32_t tid = (uint32_t)current_ids();
	struct sweep sweep = { bpf_map_lookup_elem(&function_stacks, &tid),
			       stack_pointer,
			       depth_and_ending >> 8,
			       now,
			       depth_and_ending & 0xff,
			       pairs };

	if (sweep.stack)
		bpf_loop(PATH_DEPTH_MAX, end_top_call, &sweep, 0);
	return 0;
}

static __always_inline void end_calls(struct sweep sweep)
{
	if (sweep.stack->depth && is_swept(frame_at(sweep.stack, sweep.stack->depth), &sweep))
		sweep_stack(sweep.stack_pointer, sweep.depth << 8 | sweep.ending, sweep.now,
			    sweep.pairs);
}

/* Past a limit the call goes to [other], and the calls inside it get no frame. */
static __noinline void begin_call(struct function_stack *stack, uint64_t name,
				  const struct function_frame *call)
{
	uint32_t parent = frame_at(stack, stack->depth)->node, index = 0;
	struct function_frame *frame = frame_at(stack, stack->depth + 1);
	struct function_node *node;
	int is_other;

	if (!stack->is_in_other && stack->depth + 1 < PATH_DEPTH_MAX)
		index = child_of(parent, name, call->source);
	is_other = !index;
	if (is_other && stack->depth + 1 >= PATH_DEPTH_MAX)
		lose(FUNCTION_LOSS_DEPTH);
	else if (is_other)
		lose(FUNCTION_LOSS_PATHS);
	if (is_other && !stack->is_in_other)
		index = child_of(parent, FUNCTION_NAME_OTHER, 0);
	node = index ? node_at(index) : 0;
	if (!node)
		return;
	*frame = *call;
	frame->node = index;
	stack->is_in_other = is_other;
	stack->depth++;
	if (__sync_fetch_and_add(&node->time, 1 - (call->start << FUNCTION_OPEN_BITS))
	    << (64 - FUNCTION_OPEN_BITS)) {
		node->open_since = 0;
		return;
	}
	node->open_tid = (uint32_t)current_ids();
	node->open_since = call->start;
}

/* The part of a trap after its clock read falls in the call that is then innermost. */
static __always_inline void count_trap(struct function_stack *stack, int is_stepped)
{
	struct function_node *node = node_at(frame_at(stack, stack->depth)->node);

	if (node && is_stepped)
		__sync_fetch_and_add(&node->traps[1], 1);
	else if (node)
		__sync_fetch_and_add(&node->traps[0], 1);
}

#endif
