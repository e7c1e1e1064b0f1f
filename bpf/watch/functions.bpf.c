/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * --func: nests and times calls. No return address is ever changed, so the program can unwind or
 * switch its stacks unharmed; a call has ended once the stack pointer has risen past its entry.
 */
#include "../probe.bpf.h"
#include "ring.bpf.h"

#if defined(__TARGET_ARCH_x86)
#define RETURN_ADDRESS_BYTES 8 /* what a return pops off the stack */
#define RETURN_ADDRESS(registers, stack_pointer) read_word(stack_pointer)
#else
#define RETURN_ADDRESS_BYTES 0
#define RETURN_ADDRESS(registers, stack_pointer) PT_REGS_RET(registers)
#endif

/* The last eighth is kept for threads and [other]. */
#define NAMED_NODES_MAX (FUNCTION_NODES_MAX / 8 * 7)
#define TAIL_CALLERS_SEARCHED 8

struct child_key {
	uint64_t parent, name;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine of --func sets the size */
	__type(key, struct function_probe_key);
	__type(value, struct function_probe);
} function_probes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* the engine of --func sets the size */
	__type(key, uint32_t);
	__type(value, struct function_node);
} function_nodes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine of --func sets the size */
	__type(key, struct child_key);
	__type(value, uint32_t);
} function_children SEC(".maps");

/* By a node's index, above 16 bits for the bucket. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine of --func sets the size */
	__type(key, uint64_t);
	__type(value, struct bucket_totals);
} function_buckets SEC(".maps");

enum ending {
	ENDING_DUE,
	ENDING_MISSED, /* its return was missed, unless it began at `stack_pointer` itself */
	ENDING_LATE,   /* its return was missed, even if it began there */
	ENDING_DEATH,
};

/* Ends the calls that were entered at or below a stack pointer, and are deeper than `depth`. */
struct sweep {
	struct function_stack *stack;
	uint64_t stack_pointer, depth, now;
	enum ending ending;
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
static __noinline uint32_t child_of(uint32_t parent, uint64_t name)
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
	stack->frames[0].node = globals.per_thread ? child_of(0, FUNCTION_NAME_THREAD | tid) : 0;
	return stack;
}

static __noinline void count_call(struct function_node *node, const struct function_frame *frame,
				  uint64_t now)
{
	uint64_t nanos = now - frame->start, key = (uint64_t)frame->node << 16 | bucket_of(nanos);
	struct bucket_totals blank = { 0 }, *totals = bpf_map_lookup_elem(&function_buckets, &key);
	uint64_t id;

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
	if (!globals.long_call_nanos || nanos <= globals.long_call_nanos)
		return;
	id = current_ids();
	ring_send(&(struct event){ EVENT_LONG_CALL, id >> 32, (uint32_t)id, 0,
				   SPAN_ADDRESS_IN_KERNEL | frame->node, frame->start, now },
		  sizeof(struct event));
}

static long end_top_call(uint32_t turn __attribute__((unused)), struct sweep *sweep)
{
	struct function_stack *stack = sweep->stack;
	struct function_frame *frame = frame_at(stack, stack->depth);
	struct function_node *node;

	if (stack->depth <= sweep->depth || frame->stack_pointer > sweep->stack_pointer)
		return 1;
	stack->depth--;
	stack->is_in_other = 0;
	node = node_at(frame->node);
	if (!node)
		return 0;
	__sync_fetch_and_add(&node->time, (sweep->now << FUNCTION_OPEN_BITS) - 1);
	if (sweep->ending == ENDING_DEATH) {
		__sync_fetch_and_add(&node->died, 1);
		return 0;
	}
	count_call(node, frame, sweep->now);
	if (stack->is_throwing || sweep->ending == ENDING_DUE ||
	    (sweep->ending == ENDING_MISSED && frame->stack_pointer == sweep->stack_pointer))
		return 0;
	if (frame->roles & ENTRY_MAY_JUMP_OUT)
		lose(FUNCTION_LOSS_TAIL_CALLS);
	else
		lose(FUNCTION_LOSS_UNBALANCED);
	return 0;
}

static __always_inline void end_calls(struct sweep sweep)
{
	if (frame_at(sweep.stack, sweep.stack->depth)->stack_pointer <= sweep.stack_pointer)
		bpf_loop(PATH_DEPTH_MAX, end_top_call, &sweep, 0);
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
		index = child_of(parent, name);
	is_other = !index;
	if (is_other && stack->depth + 1 >= PATH_DEPTH_MAX)
		lose(FUNCTION_LOSS_DEPTH);
	else if (is_other)
		lose(FUNCTION_LOSS_PATHS);
	if (is_other && !stack->is_in_other)
		index = child_of(parent, FUNCTION_NAME_OTHER);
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

/*
 * Returns true if a return to this address will be seen. If not, asks the loader for a probe there.
 */
static __noinline int expect_return(uint64_t address)
{
	uint64_t id = current_ids();
	struct function_probe_key key = { address, id >> 32 };
	struct function_probe *known = bpf_map_lookup_elem(&function_probes, &key), asking = { 0 };
	struct event event = { .kind = EVENT_RETURN_ADDRESS, .pid = id >> 32, .address = address };

	if (known && (known->roles & (RETURN_IS_ASKED_FOR | RETURN_IS_SEEN)))
		return (known->roles & RETURN_IS_SEEN) != 0;
	asking.roles = RETURN_IS_ASKED_FOR;
	if (known)
		known->roles |= RETURN_IS_ASKED_FOR;
	if (known || bpf_map_update_elem(&function_probes, &key, &asking, BPF_NOEXIST) == 0)
		bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
	return 0;
}

/* Returns true if a function with this return address is open, with only tail calls since. */
static __noinline int is_tail_caller(struct function_stack *stack,
				     const struct function_frame *call, uint64_t name)
{
	for (uint64_t back = 0; back < TAIL_CALLERS_SEARCHED; back++) {
		struct function_frame *frame = frame_at(stack, stack->depth - back);
		struct function_node *node = node_at(frame->node);

		if (frame->stack_pointer != call->stack_pointer || !node)
			return 0;
		if (node->name == name)
			return 1;
	}
	return 0;
}

/*
 * An open call with this stack pointer has either made a tail call to here, or ended. That is
 * certain only if its return has a probe. Otherwise the same function coming twice is taken as a
 * new call.
 */
static __always_inline void enter(struct function_stack *stack, const struct function_probe *probe,
				  struct function_frame *call)
{
	struct sweep sweep = { stack, call->stack_pointer - 1, 0, call->start, ENDING_LATE };
	struct function_frame *top;
	int is_expected = 0;

	end_calls(sweep);
	top = frame_at(stack, stack->depth);
	if ((call->roles | (top->stack_pointer == call->stack_pointer ? top->roles : 0)) &
	    (ENTRY_MAY_JUMP_OUT | ENTRY_ENDS_IN_CALLER))
		is_expected = expect_return(call->identity);
	if (top->stack_pointer == call->stack_pointer) {
		struct function_node *node = node_at(top->node);
		int is_same_call = top->identity == call->identity;

		if (is_same_call && (call->roles & ENTRY_IS_IN_LOOP) && node &&
		    node->name == probe->name)
			return;
		sweep.stack_pointer++;
		if (!is_same_call || !(top->roles & ENTRY_MAY_JUMP_OUT) ||
		    (!is_expected && is_tail_caller(stack, call, probe->name)))
			end_calls(sweep);
	}
	begin_call(stack, probe->name, call);
}

static __always_inline int on_function(struct pt_regs *registers)
{
	struct function_probe_key key = { PT_REGS_IP(registers), current_ids() >> 32 };
	struct function_probe *found = bpf_map_lookup_elem(&function_probes, &key), probe;
	uint64_t stack_pointer = PT_REGS_SP(registers), now = bpf_ktime_get_ns();
	struct function_stack *stack = found ? current_stack() : 0;

	if (!found)
		return 0;
	probe = *found;
	if (!stack) {
		if (probe.roles & ROLE_ENTRY)
			lose(FUNCTION_LOSS_THREADS);
		return 0;
	}
	if (probe.roles & ROLE_RESUME)
		end_calls((struct sweep){ stack, stack_pointer - RETURN_ADDRESS_BYTES, 0, now,
					  ENDING_MISSED });
	if (probe.roles & ROLE_CATCH)
		end_calls((struct sweep){ stack, stack_pointer + probe.stack_offset, 0, now,
					  ENDING_DUE });
	if (probe.roles & (ROLE_THROW | ROLE_CATCH))
		stack->is_throwing = (probe.roles & ROLE_THROW) != 0;
	if (probe.roles & ROLE_ENTRY) {
		struct function_frame call = { stack_pointer + probe.stack_offset, now, 0, 0,
					       probe.roles };

		call.identity = RETURN_ADDRESS(registers, call.stack_pointer);
		enter(stack, &probe, &call);
	}
	if (probe.roles & ROLE_RETURN)
		end_calls((struct sweep){ stack, stack_pointer, 0, now, ENDING_MISSED });
	count_trap(stack, (probe.roles & PROBE_IS_STEPPED) != 0);
	return 0;
}

SEC("?uprobe")
int on_function_alone(struct pt_regs *registers)
{
	return on_function(registers);
}

/* The same, loaded for a multi-uprobe link. */
SEC("?uprobe")
int on_function_among_many(struct pt_regs *registers)
{
	return on_function(registers);
}

PROBE_PROGRAMS(on_span_enter)
{
	struct function_frame call = { .start = bpf_ktime_get_ns(),
				       .identity = path_key(PT_REGS_PARM3(registers),
							    PT_REGS_PARM2(registers)) };
	struct function_stack *stack = current_stack();

	if (!stack) {
		lose(FUNCTION_LOSS_THREADS);
		return 0;
	}
	end_calls((struct sweep){ stack, PT_REGS_SP(registers), 0, call.start, ENDING_LATE });
	call.stack_pointer = frame_at(stack, stack->depth)->stack_pointer;
	begin_call(stack, call.identity, &call);
	count_trap(stack, 0);
	return 0;
}

struct span_search {
	struct function_stack *stack;
	uint64_t key, depth;
};

static long find_span(uint32_t back, struct span_search *search)
{
	uint64_t depth = search->stack->depth - back;

	if (frame_at(search->stack, depth)->identity != search->key)
		return depth == 0;
	search->depth = depth;
	return 1;
}

/* A span that was entered before the attach has no frame. */
PROBE_PROGRAMS(on_span_leave)
{
	struct span_search search = { current_stack(), PT_REGS_PARM2(registers), 0 };
	uint64_t now = bpf_ktime_get_ns(), recorded_cycles = PT_REGS_PARM5(registers);
	struct function_stack *stack = search.stack;
	struct function_frame *frame;
	struct function_node *node;

	if (!stack)
		return 0;
	bpf_loop(PATH_DEPTH_MAX, find_span, &search, 0);
	frame = frame_at(stack, search.depth);
	node = search.depth && recorded_cycles && !stack->is_in_other ? node_at(frame->node) : 0;
	if (node) {
		uint64_t start =
			now - ((recorded_cycles >> 20) * globals.nanos_per_mebicycle +
			       ((recorded_cycles & 0xfffff) * globals.nanos_per_mebicycle >> 20));

		__sync_fetch_and_add(&node->time, (frame->start - start) << FUNCTION_OPEN_BITS);
		frame->start = start;
	}
	if (search.depth)
		end_calls((struct sweep){ stack, ~0ULL, search.depth - 1, now, ENDING_DUE });
	count_trap(stack, 0);
	return 0;
}

static __always_inline void end_thread(struct task_struct *task, enum ending ending)
{
	struct function_stack *stack = function_stack_of(task);
	uint32_t tid = tid_of(task);

	if (!stack)
		return;
	end_calls((struct sweep){ stack, ~0ULL, 0, bpf_ktime_get_ns(), ending });
	bpf_map_delete_elem(&function_stacks, &tid);
}

SEC("?tp_btf/sched_process_exit")
int on_function_thread_exit(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
	/*
	 * Does not check that the process is watched, since a joined thread can get here after its
	 * exit.
	 */
	uint64_t difference = (uint32_t)SYSCALL_NUMBER(registers) ^ SYSCALL_EXIT;

	/*
	 * This has no branch. The verifier of Linux 6.1 merges two states that differ only in what
	 * a callback reads, and then removes the other state's code from the callback.
	 */
	difference = -difference;
	__asm__ __volatile__("" : "+r"(difference));
	end_thread(task, ENDING_DUE + (difference >> 63) * (ENDING_DEATH - ENDING_DUE));
	return 0;
}

SEC("?tp_btf/sched_process_exec")
int on_function_exec(uint64_t *arguments)
{
	end_thread((void *)arguments[0], ENDING_DEATH);
	return 0;
}
