/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * --func and --usdt: nests and times calls. No return address is ever changed, so the program can
 * unwind or switch its stacks unharmed; a call has ended once the stack pointer has risen past its
 * entry.
 */
#include "../../probe.bpf.h"
#include "pairs.bpf.h"

#if defined(__TARGET_ARCH_x86)
#define RETURN_ADDRESS_BYTES 8 /* what a return pops off the stack */
#define RETURN_ADDRESS(registers, stack_pointer) read_word(stack_pointer)
#else
#define RETURN_ADDRESS_BYTES 0
#define RETURN_ADDRESS(registers, stack_pointer) PT_REGS_RET(registers)
#endif

#define TAIL_CALLERS_SEARCHED 8

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine sets the size */
	__type(key, struct function_probe_key);
	__type(value, struct function_probe);
} function_probes SEC(".maps");

/*
 * Returns true if a return to this address will be seen. If not, asks the loader for a probe there.
 */
static __noinline int expect_return(uint64_t address)
{
	uint32_t pid = current_ids() >> 32;
	struct function_probe_key key = { address, current_owner() };
	struct function_probe *known = bpf_map_lookup_elem(&function_probes, &key), asking = { 0 };
	struct event event = { .kind = EVENT_RETURN_ADDRESS, .pid = pid, .address = address };

	if (key.pid != pid)
		return known &&
		       (known->roles & (RETURN_IS_SEEN | RETURN_IS_LEARNED)) == RETURN_IS_SEEN;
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
				     const struct function_frame *call)
{
	for (uint64_t back = 0; back < TAIL_CALLERS_SEARCHED; back++) {
		struct function_frame *frame = frame_at(stack, stack->depth - back);

		if (frame->stack_pointer != call->stack_pointer)
			return 0;
		if (frame->source == call->source)
			return 1;
	}
	return 0;
}

/*
 * An open call with this stack pointer has either made a tail call to here, or ended. That is
 * certain only if its return has a probe. Otherwise the same function coming twice is taken as a
 * new call.
 */
static __always_inline void enter(struct function_stack *stack, uint64_t name,
				  struct function_frame *call)
{
	struct sweep sweep = { stack, call->stack_pointer - 1, 0, call->start, ENDING_LATE, 0 };
	struct function_frame *top;
	int is_expected = 0;

	end_calls(sweep);
	top = frame_at(stack, stack->depth);
	if ((call->roles | (top->stack_pointer == call->stack_pointer ? top->roles : 0)) &
	    (ENTRY_MAY_JUMP_OUT | ENTRY_ENDS_IN_CALLER))
		is_expected = expect_return(call->identity);
	if (top->stack_pointer == call->stack_pointer) {
		int is_same_call = top->identity == call->identity;

		if (is_same_call && (call->roles & ENTRY_IS_IN_LOOP) && top->source == call->source)
			return;
		sweep.stack_pointer++;
		if (!is_same_call || !(top->roles & ENTRY_MAY_JUMP_OUT) ||
		    (!is_expected && is_tail_caller(stack, call)))
			end_calls(sweep);
	}
	call->roles |= is_expected ? RETURN_IS_SEEN : 0;
	begin_call(stack, name, call);
}

/* If no probe will see the callee return, the call ends here, or it would adopt later ones. */
static __always_inline void jump_out(struct function_stack *stack, uint64_t stack_pointer,
				     uint64_t now)
{
	const struct function_frame *top = frame_at(stack, stack->depth);

	if (top->stack_pointer == stack_pointer && !(top->roles & RETURN_IS_SEEN))
		sweep_stack(stack_pointer, ENDING_LATE, now, 0);
}

/* The scheduler adds to a thread's CPU time at each tick, so most probes find no change. */
static __always_inline void catch_up(struct function_stack *stack, uint64_t now)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	uint64_t cpu_nanos = task->se.sum_exec_runtime;

	if (stack->cpu_nanos && cpu_nanos != stack->cpu_nanos)
		__sync_fetch_and_add(&globals.probed_cpu_nanos, cpu_nanos - stack->cpu_nanos);
	stack->cpu_nanos = cpu_nanos;
	if (stack->generation != globals.generation && stack->depth)
		sweep_stack(~0ULL, ENDING_PAIR, now, 0);
	stack->generation = globals.generation;
}

static __always_inline void on_entry(const struct pt_regs *registers, struct function_stack *stack,
				     const struct function_probe *probe, uint64_t now)
{
	const struct recipe *recipe = probe->entry_recipe ? recipe_at(probe->entry_recipe) : 0;
	struct function_frame call = { .stack_pointer = PT_REGS_SP(registers) + probe->stack_offset,
				       .start = now,
				       .roles = probe->roles & ~(RETURN_IS_SEEN | ROLE_PAIR),
				       .source = probe->name };

	call.identity = RETURN_ADDRESS(registers, call.stack_pointer);
	enter(stack, recipe ? make_name(registers, stack, recipe) : probe->name, &call);
}

/*
 * A child may have both the uprobes that it inherited and, later, its own. Each uprobe is for one
 * owner, and acts only while that is the process's owner.
 */
static __always_inline int on_function(struct pt_regs *registers, uint32_t for_owner)
{
	struct function_probe_key key = { PT_REGS_IP(registers), current_owner() };
	const struct function_probe *found =
		key.pid == for_owner ? bpf_map_lookup_elem(&function_probes, &key) : 0;
	uint64_t stack_pointer = PT_REGS_SP(registers), now = bpf_ktime_get_ns();
	struct function_stack *stack = found ? current_stack() : 0;
	struct function_probe *probe;

	if (!found)
		return 0;
	if (!stack) {
		if ((found->roles & ROLE_ENTRY) || found->start_recipes[0])
			lose(FUNCTION_LOSS_THREADS);
		return 0;
	}
	probe = &stack->probe;
	*probe = *found;
	catch_up(stack, now);
	if (probe->roles & ROLE_RESUME)
		end_calls((struct sweep){ stack, stack_pointer - RETURN_ADDRESS_BYTES, 0, now,
					  ENDING_MISSED, 0 });
	if (probe->roles & ROLE_CATCH)
		end_calls((struct sweep){ stack, stack_pointer + probe->stack_offset, 0, now,
					  ENDING_DUE, 0 });
	if (probe->roles & (ROLE_THROW | ROLE_CATCH))
		stack->is_throwing = (probe->roles & ROLE_THROW) != 0;
	if (probe->roles & ROLE_ENTRY)
		on_entry(registers, stack, probe, now);
	if (probe->roles & ROLE_PAIR)
		on_pair_probe(registers, stack, probe, now);
	if (probe->roles & ROLE_JUMP_OUT)
		jump_out(stack, stack_pointer, now);
	if (probe->roles & ROLE_RETURN)
		end_calls((struct sweep){ stack, stack_pointer, 0, now, ENDING_MISSED, 0 });
	count_trap(stack, (probe->roles & PROBE_IS_STEPPED) != 0);
	return 0;
}

/* The cookie of the link is the owner. */
SEC("?uprobe.s")
int on_function_alone(struct pt_regs *registers)
{
	return on_function(registers, (uint32_t)bpf_get_attach_cookie(registers));
}

/* The same, loaded for a multi-uprobe link, which no child inherits. */
SEC("?uprobe.s")
int on_function_among_many(struct pt_regs *registers)
{
	return on_function(registers, current_ids() >> 32);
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
	catch_up(stack, call.start);
	end_calls((struct sweep){ stack, PT_REGS_SP(registers), 0, call.start, ENDING_LATE, 0 });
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
		end_calls((struct sweep){ stack, ~0ULL, search.depth - 1, now, ENDING_DUE, 0 });
	count_trap(stack, 0);
	return 0;
}

static __always_inline void end_thread(struct task_struct *task, enum ending ending)
{
	struct function_stack *stack = function_stack_of(task);
	uint32_t tid = tid_of(task);

	if (!stack)
		return;
	end_calls((struct sweep){ stack, ~0ULL, 0, bpf_ktime_get_ns(), ending, 0 });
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
