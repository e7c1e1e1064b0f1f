/* SPDX-License-Identifier: MIT */
/*
 * This file is compiled to use only the general registers. Anything outside it is called through
 * `aside`, which saves the others. A call's mark is the address of its return address, which a tail
 * call shares with its caller.
 */
#include "runtime/detours/calls.h"

#if defined(__x86_64__)
#include "runtime/detours/code_x86.h"
#else
#include "runtime/detours/code_arm64.h"
#endif
#include "runtime/detours/generated_code.h"
#include "runtime/detours/vector_areas.h"
#include "runtime/spans/fast_path.h"
#include "runtime/spans/slow_path.h"

#include <spanbpf/patches.h>
#include <unwind.h>

#define TRAMPOLINE_SLOTS (2UL * TRAMPOLINES)

__attribute__((used)) uintptr_t spanbpf_trampoline_returns[TRAMPOLINES];
/* The numbers of the trampolines, by return address. Trampoline 0 is not used. */
static uint16_t trampoline_slots[TRAMPOLINE_SLOTS];
static uint32_t trampolines_used;
static void (*on_modules)(void);

/*
 * A stack address, while the thread is in `aside`. Only `run --patch` can patch libc, and a plugin
 * with the runtime inside must have no variable of this model.
 */
#ifdef SPANBPF_PRELOADED
static __attribute__((tls_model("initial-exec"))) __thread uintptr_t aside_since;
#define set_aside_since(address) (aside_since = (address))
#else
static const uintptr_t aside_since;
#define set_aside_since(address) ((void)(address))
#endif

static __attribute__((noinline)) void aside(uintptr_t first, uintptr_t second, uintptr_t third,
					    detour_work *work)
{
	uintptr_t outer = aside_since;
	struct vector_area *area = vector_area_take();

	set_aside_since((uintptr_t)__builtin_frame_address(0));
	spanbpf_keep_vectors(first, second, third, work, area);
	set_aside_since(outer);
	vector_area_give_back(area);
}

ALWAYS_INLINE bool is_trampoline(uintptr_t address)
{
	return address - (uintptr_t)spanbpf_trampolines < sizeof(spanbpf_trampolines);
}

/*
 * Sets `*number_address`, or counts the loss. A thread that loses a race for the slot keeps a
 * trampoline of its own.
 */
static void take_trampoline(uintptr_t return_address, uintptr_t slot, uintptr_t number_address)
{
	bool is_generated = spanbpf_is_generated_code(return_address);
	uint32_t number = !is_generated && LOAD(trampolines_used) < TRAMPOLINES
				  ? __atomic_add_fetch(&trampolines_used, 1, __ATOMIC_RELAXED)
				  : TRAMPOLINES;
	uint16_t empty = 0;

	if (number >= TRAMPOLINES) {
		spanbpf_count_missed_call(is_generated);
		return;
	}
	spanbpf_trampoline_returns[number] = return_address;
	/* Release: pairs with the acquire in trampoline_for. */
	__atomic_compare_exchange_n((uint16_t *)slot, &empty, (uint16_t)number, false,
				    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	*(uint32_t *)number_address = number;
}

/* Returns 0 if the call can have none. */
static __attribute__((noinline)) uint32_t new_trampoline(uintptr_t return_address, uint16_t *slot)
{
	uint32_t number = 0;

	aside(return_address, (uintptr_t)slot, (uintptr_t)&number, take_trampoline);
	return number;
}

ALWAYS_INLINE uintptr_t trampoline_address(uint32_t number)
{
	return (uintptr_t)spanbpf_trampolines + (uintptr_t)number * TRAMPOLINE_BYTES;
}

/* Calls that are near each other have slots that are, so few pages are touched. */
ALWAYS_INLINE uint16_t *trampoline_slot(uintptr_t return_address, uintptr_t tries)
{
	return &trampoline_slots[(return_address / 4 + tries) % TRAMPOLINE_SLOTS];
}

ALWAYS_INLINE uint32_t trampoline_for(uintptr_t return_address)
{
	for (uintptr_t tries = 0;; tries++) {
		uint16_t *slot = trampoline_slot(return_address, tries);
		uint32_t number = __atomic_load_n(slot, __ATOMIC_ACQUIRE);

		if (likely(spanbpf_trampoline_returns[number] == return_address))
			return number;
		if (!number)
			return new_trampoline(return_address, slot);
	}
}

/* Returns false if the runtime could not, as in a signal handler that has interrupted it. */
static bool end_call(const struct spanbpf_frame *frame)
{
	const struct spanbpf_frame *top = thread_top;

	spanbpf_leave_slowly(frame->mark, site_function(frame->site));
	return thread_top < top;
}

/* Returns the open call of that site, if only tail calls have followed it. */
ALWAYS_INLINE const struct spanbpf_frame *find_in_chain(const struct spanbpf_frame *free_frame,
							uintptr_t site, uintptr_t mark)
{
	for (const struct spanbpf_frame *frame = free_frame - 1; frame->mark == mark; frame--)
		if ((uintptr_t)frame->site == site)
			return frame;
	return NULL;
}

/* A circle of tail calls would grow for ever, so a function that comes again ends its last call. */
static void enter_slowly(uintptr_t site, uintptr_t mark, uintptr_t is_tail_call)
{
	while (is_tail_call && find_in_chain(thread_top, site, mark) && end_call(thread_top - 1))
		;
	spanbpf_enter_slowly((struct spanbpf_site *)site, mark, (struct dynamic_name){ 0 },
			     mark - is_tail_call);
}

/* Returns the innermost call with that mark or, for 0, with any. */
static const struct spanbpf_frame *find_call(uintptr_t mark)
{
	const struct thread *thread = current_thread();

	for (const struct spanbpf_frame *frame = thread_top - 1; thread && frame > thread->frames;
	     frame--)
		if ((frame->mark == mark || !mark) && site_function(frame->site))
			return frame;
	return NULL;
}

static void leave_slowly(uintptr_t mark, uintptr_t second, uintptr_t third)
{
	const struct spanbpf_frame *frame;

	(void)second;
	(void)third;
	frame = find_call(mark);
	if (!frame)
		spanbpf_leave_slowly(mark, 0);
	while (frame && end_call(frame))
		frame = find_call(mark);
}

static void finish_leave(uintptr_t frame, uintptr_t node, uintptr_t cycles)
{
	spanbpf_finish_leave((struct spanbpf_frame *)frame, (struct arena_node *)node, cycles);
}

static void finish_leave_aside(struct spanbpf_frame *frame, struct arena_node *node,
			       uint64_t cycles)
{
	aside((uintptr_t)frame, (uintptr_t)node, cycles, finish_leave);
}

#define PLAIN_DUTIES ((struct fast_duties){ SPAN_CLOCK_COUNTER, false, false, finish_leave_aside })

ALWAYS_INLINE struct fast_duties all_duties(struct spanbpf_frame *frame)
{
	return (struct fast_duties){ SPAN_CLOCK_COUNTER, true, duties_of(frame).with_trail,
				     finish_leave_aside };
}

/* The other clock is read through libc. */
ALWAYS_INLINE bool runs_with_all_duties(struct spanbpf_frame *frame)
{
	return fast_path_runs(frame) && spanbpf_runtime.clock == SPAN_CLOCK_COUNTER;
}

/* Returns false if the slow path is needed. */
ALWAYS_INLINE bool try_enter(uintptr_t site, uintptr_t mark, struct fast_duties duties)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = *top;
	uint64_t hash = function_site_hash(site);
	enum fast_enter result;

	do
		result = fast_path_try_open(top, frame, (struct spanbpf_site *)site, hash, mark,
					    duties);
	while (unlikely(result == FAST_MISSED) && fast_path_correct_miss(hash));
	return result == FAST_OPENED;
}

static __attribute__((noinline)) void enter_otherwise(uintptr_t site, uintptr_t mark,
						      bool is_tail_call)
{
	struct spanbpf_frame *frame = *fast_top_pointer();

	if (frame[-1].mark <= mark - is_tail_call || find_in_chain(frame, site, mark) ||
	    !runs_with_all_duties(frame - 1) || !try_enter(site, mark, all_duties(frame)))
		aside(site, mark, is_tail_call, enter_slowly);
}

static void play_role(uintptr_t role, uintptr_t detour_address, uintptr_t third)
{
	struct detour *detour = (struct detour *)detour_address;
	uintptr_t mark = (uintptr_t)&detour->return_address;

	(void)third;
	if (role == SITE_ROLE(PATCH_LOAD)) {
		on_modules();
	} else {
		/* The patched function that has jumped here ends now. */
		leave_slowly(mark, 0, 0);
		detour->return_address =
			spanbpf_trampoline_returns[(detour->return_address -
						    (uintptr_t)spanbpf_trampolines) /
						   TRAMPOLINE_BYTES];
	}
}

/* Returns true if the call is to be a span. */
static __attribute__((noinline)) bool take_special(uintptr_t site, struct detour *detour)
{
	uintptr_t role = site & SITE_ROLE_MASK, mark = (uintptr_t)&detour->return_address;
	struct spanbpf_frame *frame = *fast_top_pointer() - 1;

	if (!role)
		return aside_since - mark >= DEAD_STACK_BYTES &&
		       !(frame->site && thread_of(frame)->busy_mark - mark < DEAD_STACK_BYTES);
	if (role != SITE_ROLE(PATCH_CALLER) || is_trampoline(detour->return_address))
		aside(role, (uintptr_t)detour, 0, play_role);
	return false;
}

static __attribute__((noinline)) uintptr_t detour_in_otherwise(struct detour *detour,
							       uintptr_t site)
{
	uintptr_t mark = (uintptr_t)&detour->return_address;
	struct spanbpf_frame *frame = *fast_top_pointer();
	uint32_t trampoline;

	if ((unlikely(site & (SITE_ROLE_MASK | SITE_IN_LIBC)) && !take_special(site, detour)) ||
	    unlikely(gate_is_open(frame)))
		return 0;
	if (unlikely(is_trampoline(detour->return_address))) {
		enter_otherwise(site, mark, true);
		return 0;
	}
	trampoline = trampoline_for(detour->return_address);
	if (unlikely(!trampoline))
		return 0;
	if (unlikely(!frame[-1].node || frame[-1].mark <= mark || !fastest_path_runs(frame) ||
		     !try_enter(site, mark, PLAIN_DUTIES))) {
		enter_otherwise(site, mark, false);
		/* Only a call that has got a frame may have a trampoline, which unwinding ends. */
		if ((*fast_top_pointer())[-1].mark != mark)
			return 0;
	}
	return trampoline_address(trampoline);
}

/* The usual call needs no stack frame here, since anything else is a tail call. */
ALWAYS_INLINE uintptr_t detour_in(struct detour *detour, uintptr_t site,
				  uintptr_t (*after_miss)(struct detour *, uintptr_t))
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = *top;
	uintptr_t mark = (uintptr_t)&detour->return_address;
	/* Acquire: pairs with the release in take_trampoline. */
	uint32_t trampoline =
		__atomic_load_n(trampoline_slot(detour->return_address, 0), __ATOMIC_ACQUIRE);
	enum fast_enter result;

	if (unlikely(site & (SITE_ROLE_MASK | SITE_IN_LIBC)) || unlikely(!frame[-1].node) ||
	    unlikely(spanbpf_trampoline_returns[trampoline] != detour->return_address) ||
	    unlikely(frame[-1].mark <= mark) || unlikely(!fastest_path_runs(frame)))
		return detour_in_otherwise(detour, site);
	result = fast_path_try_open(top, frame, (struct spanbpf_site *)site,
				    function_site_hash(site), mark, PLAIN_DUTIES);
	if (likely(result == FAST_OPENED))
		return trampoline_address(trampoline);
	return result == FAST_MISSED ? after_miss(detour, site) : detour_in_otherwise(detour, site);
}

/* A signal handler has changed the guess again. */
static __attribute__((noinline)) uintptr_t after_second_miss(struct detour *detour, uintptr_t site)
{
	fast_path_correct_miss(function_site_hash(site));
	return detour_in_otherwise(detour, site);
}

static __attribute__((noinline)) uintptr_t after_first_miss(struct detour *detour, uintptr_t site)
{
	return fast_path_correct_miss(function_site_hash(site))
		       ? detour_in(detour, site, after_second_miss)
		       : detour_in_otherwise(detour, site);
}

__attribute__((used, aligned(64))) uintptr_t spanbpf_detour_in(struct detour *detour,
							       uintptr_t site)
{
	return detour_in(detour, site, after_first_miss);
}

static __attribute__((noinline)) void leave_otherwise(uintptr_t mark)
{
	top_pointer top = fast_top_pointer();

	do {
		struct spanbpf_frame *frame = *top - 1;

		if (frame->mark != mark || !runs_with_all_duties(frame)) {
			aside(mark, 0, 0, leave_slowly);
			return;
		}
		fast_path_close(top, frame, all_duties(frame));
	} while ((*top)[-1].mark == mark);
}

__attribute__((used, aligned(64))) void spanbpf_detour_out(uintptr_t mark)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = *top - 1;

	if (likely(frame->mark == mark && frame->node && frame[-1].mark != mark &&
		   fastest_path_runs(frame)))
		fast_path_close(top, frame, PLAIN_DUTIES);
	else
		leave_otherwise(mark);
}

/* An exception leaves the innermost call first. Its mark could be had only from the unwinder. */
__attribute__((used)) int spanbpf_detour_unwound(int version, int actions)
{
	const struct spanbpf_frame *frame = actions & _UA_CLEANUP_PHASE ? find_call(0) : NULL;

	(void)version;
	if (frame)
		aside(frame->mark, 0, 0, leave_slowly);
	return _URC_CONTINUE_UNWIND;
}

uintptr_t spanbpf_prepare_detours(void)
{
	detour_look_at_machine();
	return spanbpf_top_offset_ ? (uintptr_t)spanbpf_detour_of_padding : 0;
}

void spanbpf_follow_modules(void (*patch_modules)(void))
{
	on_modules = patch_modules;
	aside(SITE_ROLE(PATCH_LOAD), 0, 0, play_role);
}
