/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * --usdt: starts and ends the calls of pairs of probes. Nothing makes a program pair them well, so
 * every call that ends in any other way than at one of its own ends is counted as a loss.
 */
#ifndef PAIRS_BPF_H
#define PAIRS_BPF_H

#include "names.bpf.h"

struct pair_search {
	struct function_stack *stack;
	uint64_t wanted; /* the pairs that have not been found yet */
	uint64_t depth;	 /* of the outermost call that has */
};

static long find_pair(uint32_t back, struct pair_search *search)
{
	uint64_t depth = search->stack->depth - back;
	const struct function_frame *frame = frame_at(search->stack, depth);
	uint64_t bit = 1ULL << frame->pair % PAIRS_MAX;

	if (depth && (frame->roles & ROLE_PAIR) && (search->wanted & bit)) {
		search->wanted &= ~bit;
		search->depth = depth;
	}
	return depth <= 1 || !search->wanted;
}

/*
 * Finds the innermost call of each of those pairs, and returns the least of their depths, or 0. Not
 * static, so that its loop is verified once.
 */
__noinline uint64_t find_pairs(uint64_t pairs)
{
	uint32_t tid = (uint32_t)current_ids();
	struct pair_search search = { bpf_map_lookup_elem(&function_stacks, &tid), pairs, 0 };

	if (search.stack)
		bpf_loop(PATH_DEPTH_MAX, find_pair, &search, 0);
	return search.depth;
}

/* An end with no call either began before the attach, or belongs to a call that was taken to be
 * dead. */
static __always_inline void end_pairs(struct function_stack *stack,
				      const struct function_probe *probe, uint64_t now)
{
	struct function_frame *top = frame_at(stack, stack->depth);
	uint64_t depth;

	if (stack->frameless_pairs) {
		stack->frameless_pairs--;
		return;
	}
	if (top->repeats && (probe->usual_ends >> top->pair % PAIRS_MAX & 1)) {
		top->repeats--;
		return;
	}
	depth = stack->depth ? find_pairs(probe->ends) : 0;
	if (depth)
		sweep_stack(~0ULL, (depth - 1) << 8 | ENDING_PAIR, now, probe->ends);
	else if (probe->usual_ends & stack->presumed_pairs)
		globals.recursive_pairs |= probe->usual_ends & stack->presumed_pairs;
	else if (probe->usual_ends && !(probe->usual_ends & stack->started_pairs))
		lose(FUNCTION_LOSS_UNOPENED);
}

/*
 * A pair that starts again at the same site, and no deeper in the stack, has missed its end. Only
 * an interpreter or a helper function recurs like that, and its spare ends soon give it away.
 */
static __always_inline void end_dead_pair(struct function_stack *stack, const struct recipe *recipe,
					  const struct function_frame *call)
{
	uint64_t bit = 1ULL << recipe->pair % PAIRS_MAX, depth;
	const struct function_frame *open;

	if (!stack->depth || (recipe->flags & RECIPE_RECURS) || (globals.recursive_pairs & bit))
		return;
	depth = find_pairs(bit);
	open = frame_at(stack, depth);
	if (!depth || open->recipe != call->recipe || open->identity > call->identity)
		return;
	if (!(recipe->flags & RECIPE_NEVER_RECURS))
		stack->presumed_pairs |= bit;
	sweep_stack(~0ULL, (depth - 1) << 8 | ENDING_PAIR, call->start, 0);
}

static __noinline void start_pair(const struct pt_regs *registers, struct function_stack *stack,
				  uint32_t number, uint64_t now)
{
	const struct recipe *recipe = recipe_at(number);
	struct function_frame call = { .start = now,
				       .identity = PT_REGS_SP(registers),
				       .roles = ROLE_PAIR,
				       .recipe = (uint16_t)number };
	struct function_frame *top;
	uint64_t depth;

	if (!recipe)
		return;
	call.source = recipe->source;
	call.pair = recipe->pair;
	end_dead_pair(stack, recipe, &call);
	depth = stack->depth;
	if (depth && (recipe->flags & RECIPE_IS_OUTERMOST))
		return;
	top = frame_at(stack, depth);
	if ((recipe->flags & RECIPE_NEVER_RECURS) && (top->roles & ROLE_PAIR) &&
	    top->pair == call.pair) {
		top->repeats++;
		return;
	}
	stack->started_pairs |= 1ULL << recipe->pair % PAIRS_MAX;
	call.stack_pointer = top->stack_pointer;
	begin_call(stack, make_name(registers, stack, recipe), &call);
	stack->frameless_pairs += stack->depth == depth;
}

static __always_inline void on_pair_probe(const struct pt_regs *registers,
					  struct function_stack *stack,
					  const struct function_probe *probe, uint64_t now)
{
	end_calls((struct sweep){ stack, PT_REGS_SP(registers) - 1, 0, now, ENDING_LATE, 0 });
	if (probe->ends)
		end_pairs(stack, probe, now);
	for (int start = 0; start < PROBE_STARTS_MAX && probe->start_recipes[start]; start++)
		start_pair(registers, stack, probe->start_recipes[start], now);
}

#endif
