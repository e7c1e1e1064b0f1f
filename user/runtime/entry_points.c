/* SPDX-License-Identifier: MIT */
/*
 * What the macros and the compiler's hooks call. Each entry point tries the fast path. If that does
 * not apply, it starts the runtime if need be, and then takes the slow path or forwards the call to
 * the elected copy of the runtime.
 */
#include "runtime/entry_points.h"

#include "runtime/calls/activation.h"
#include "runtime/memory/stack.h"
#include "runtime/spans/fast_fibers.h"
#include "runtime/spans/fast_path.h"
#include "runtime/spans/fibers.h"
#include "runtime/spans/idle_fibers.h"
#include "runtime/spans/own_lease.h"
#include "runtime/spans/short_names.h"
#include "runtime/spans/slow_path.h"
#include "runtime/startup/elect.h"
#include "runtime/startup/start.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

static const struct entry_points entry_points;
static const struct runtime_copy this_copy;

/* A span can come before the constructor, so every slow path starts the runtime if it has to. */
ALWAYS_INLINE bool does_the_work(void)
{
	/* Acquire: pairs with the release in spanbpf_start. */
	bool is_ready = __atomic_load_n(&spanbpf_runtime.stage, __ATOMIC_ACQUIRE) == STAGE_READY;

	return (likely(is_ready) || spanbpf_start(&this_copy)) && !spanbpf_runtime.elected;
}

/* The highest address below the caller's stack frame: no live mark on this stack is as low. */
#define below_caller() ((uintptr_t)__builtin_dwarf_cfa() - 1)

/* A scope that longjmp left lies below the stack pointer, or its mark is being used again. */
ALWAYS_INLINE bool may_be_dead(const struct spanbpf_frame *frame, uintptr_t mark)
{
	return unlikely(frame->mark <= below_caller()) || unlikely(frame->mark == mark);
}

static __attribute__((noinline, cold)) void enter_slowly(struct spanbpf_site *site, uintptr_t mark)
{
	if (does_the_work())
		spanbpf_enter_slowly(site, mark, (struct dynamic_name){ 0 }, below_caller());
	else if (spanbpf_runtime.elected)
		spanbpf_runtime.elected->enter(site, mark);
}

static __attribute__((noinline)) void leave_slowly(uintptr_t mark)
{
	if (does_the_work())
		spanbpf_leave_slowly(mark, 0);
	else if (spanbpf_runtime.elected)
		spanbpf_runtime.elected->leave(mark);
}

/* After a wrong guess at the next child, corrects the guess if it can, and starts again. */
static __attribute__((noinline)) void enter_after_miss(struct spanbpf_site *site, uintptr_t mark)
{
	if (fast_path_correct_miss(LOAD(site->name_hash)))
		entry_points.enter(site, mark);
	else
		enter_slowly(site, mark);
}

ALWAYS_INLINE void enter_fast(top_pointer top, struct spanbpf_site *site, uintptr_t mark,
			      struct fast_duties duties)
{
	struct spanbpf_frame *frame = *top;
	enum fast_enter result =
		may_be_dead(frame - 1, mark)
			? FAST_REFUSED
			: fast_path_try_open(top, frame, site, LOAD(site->name_hash), mark, duties);

	if (result == FAST_MISSED)
		enter_after_miss(site, mark);
	else if (result != FAST_OPENED)
		enter_slowly(site, mark);
}

ALWAYS_INLINE void leave_fast(top_pointer top, uintptr_t mark, struct fast_duties duties)
{
	struct spanbpf_frame *frame = *top - 1;

	if (unlikely(frame->mark != mark))
		leave_slowly(mark);
	else
		fast_path_close(top, frame, duties);
}

static __attribute__((noinline)) void enter_otherwise(struct spanbpf_site *site, uintptr_t mark)
{
	top_pointer top = fast_top_pointer();

	if (can_reach(top) && fast_path_runs(*top - 1))
		enter_fast(top, site, mark, duties_of(*top));
	else
		enter_slowly(site, mark);
}

static __attribute__((noinline)) void leave_otherwise(uintptr_t mark)
{
	top_pointer top = fast_top_pointer();

	if (can_reach(top) && fast_path_runs(*top - 1))
		leave_fast(top, mark, duties_of(*top - 1));
	else
		leave_slowly(mark);
}

static __attribute__((aligned(64))) void enter(struct spanbpf_site *site, uintptr_t mark)
{
	top_pointer top = fast_top_pointer();

	if (likely(can_reach(top) && (*top)[-1].node && fastest_path_runs(*top)))
		enter_fast(top, site, mark, FASTEST);
	else
		enter_otherwise(site, mark);
}

static __attribute__((aligned(64))) void leave(uintptr_t mark)
{
	top_pointer top = fast_top_pointer();

	if (likely(can_reach(top) && (*top)[-1].node && fastest_path_runs(*top - 1)))
		leave_fast(top, mark, FASTEST);
	else
		leave_otherwise(mark);
}

/* The same steps for a function of -finstrument-functions. frames.h describes its site. */

static __attribute__((noinline, cold)) void enter_function_slowly(struct spanbpf_site *site,
								  uintptr_t stack_pointer)
{
	if (does_the_work())
		spanbpf_enter_function_slowly(site, stack_pointer);
	else if (spanbpf_runtime.elected)
		spanbpf_runtime.elected->enter_function(site, stack_pointer);
}

static __attribute__((noinline)) void enter_function_after_miss(struct spanbpf_site *site,
								uintptr_t stack_pointer)
{
	if (fast_path_correct_miss(function_site_hash((uintptr_t)site)))
		entry_points.enter_function(site, stack_pointer);
	else
		enter_function_slowly(site, stack_pointer);
}

ALWAYS_INLINE void enter_function_fast(top_pointer top, struct spanbpf_site *site,
				       uintptr_t stack_pointer, struct fast_duties duties)
{
	struct spanbpf_frame *frame = *top;
	uint64_t hash = function_site_hash((uintptr_t)site);
	enum fast_enter result =
		unlikely(frame[-1].mark < stack_pointer ||
			 (frame[-1].mark == stack_pointer && frame[-1].site == site))
			? FAST_REFUSED
			: fast_path_try_open(top, frame, site, hash, stack_pointer, duties);

	if (result == FAST_MISSED)
		enter_function_after_miss(site, stack_pointer);
	else if (result != FAST_OPENED)
		enter_function_slowly(site, stack_pointer);
}

static __attribute__((noinline)) void enter_function_otherwise(struct spanbpf_site *site,
							       uintptr_t stack_pointer)
{
	top_pointer top = fast_top_pointer();

	if (fast_path_runs(*top - 1))
		enter_function_fast(top, site, stack_pointer, duties_of(*top));
	else
		enter_function_slowly(site, stack_pointer);
}

void spanbpf_enter_function(struct spanbpf_site *site, uintptr_t stack_pointer)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame;

	if (unlikely(!can_reach(top))) {
		enter_function_slowly(site, stack_pointer);
		return;
	}
	frame = *top;
	if (gate_is_open(frame)) {
		/* A signal handler reads the top frame's site, which must not be an old copy. */
		frame->site = site;
		SIGNAL_FENCE();
		*top = frame + 1;
		SIGNAL_FENCE();
		frame->site = site;
		frame->mark = stack_pointer;
	} else if (likely(frame[-1].node && fastest_path_runs(frame))) {
		enter_function_fast(top, site, stack_pointer, FASTEST);
	} else {
		enter_function_otherwise(site, stack_pointer);
	}
}

static __attribute__((noinline, cold)) void leave_function_slowly(uintptr_t function,
								  uintptr_t stack_pointer)
{
	if (spanbpf_runtime.elected)
		spanbpf_runtime.elected->leave_function(function, stack_pointer);
	else
		spanbpf_leave_function_slowly(function, stack_pointer);
}

static __attribute__((noinline)) void leave_function_otherwise(uintptr_t function,
							       uintptr_t stack_pointer)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = *top - 1;

	if (fast_path_runs(frame))
		fast_path_close(top, frame, duties_of(frame));
	else
		leave_function_slowly(function, stack_pointer);
}

void spanbpf_leave_function(uintptr_t function, uintptr_t stack_pointer)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = likely(can_reach(top)) ? *top - 1 : spanbpf_no_frames;

	if (unlikely(site_function(frame->site) != function || thread_of(frame)->unpushed))
		leave_function_slowly(function, stack_pointer);
	else if (!*frame->gate)
		*top = frame;
	else if (likely(frame->node && fastest_path_runs(frame)))
		fast_path_close(top, frame, FASTEST);
	else
		leave_function_otherwise(function, stack_pointer);
}

static __attribute__((noinline)) void enter_name_otherwise(const char *key, const char *text,
							   uintptr_t mark)
{
	if (spanbpf_try_name_while_active(key, text, mark, below_caller()))
		return;
	if (does_the_work())
		spanbpf_enter_slowly(NULL, mark, (struct dynamic_name){ key, text },
				     below_caller());
	else if (spanbpf_runtime.elected && key)
		spanbpf_runtime.elected->enter_label(key, text, mark);
	else if (spanbpf_runtime.elected)
		spanbpf_runtime.elected->enter_dynamic(text, mark);
}

static void enter_dynamic(const char *text, uintptr_t mark)
{
	if (unlikely(!text))
		enter_name_otherwise(NULL, "(null)", mark);
	else if (!try_name_while_idle((struct dynamic_name){ NULL, text }, mark))
		enter_name_otherwise(NULL, text, mark);
}

static void enter_label(const char *key, const char *value, uintptr_t mark)
{
	if (unlikely(!key) || unlikely(!value))
		enter_name_otherwise(key ? key : "(null)", value ? value : "(null)", mark);
	else if (!try_name_while_idle((struct dynamic_name){ key, value }, mark))
		enter_name_otherwise(key, value, mark);
}

static void set_id(uint64_t id)
{
	if (spanbpf_runtime.elected)
		spanbpf_runtime.elected->id(id);
	else
		spanbpf_set_id(id);
}

static uint64_t read_clock(void)
{
	if (spanbpf_runtime.elected)
		return spanbpf_runtime.elected->now();
	return spanbpf_read_clock();
}

static void record(struct spanbpf_site *site, uint64_t start)
{
	if (spanbpf_runtime.elected)
		spanbpf_runtime.elected->record(site, start);
	else if (switch_word())
		spanbpf_record_slowly(site, start);
}

static __attribute__((noinline)) void resume_otherwise(struct spanbpf_fiber *fiber, uintptr_t bytes)
{
	if (spanbpf_try_resume(fiber, bytes))
		return;
	if (does_the_work())
		spanbpf_resume_fiber(fiber, bytes);
	else if (spanbpf_runtime.elected_fibers)
		spanbpf_runtime.elected_fibers->resume(fiber, bytes);
}

static __attribute__((noinline)) void suspend_otherwise(struct spanbpf_fiber *fiber,
							uintptr_t bytes)
{
	if (spanbpf_try_suspend(fiber, bytes))
		return;
	if (does_the_work())
		spanbpf_suspend_fiber(fiber, bytes);
	else if (spanbpf_runtime.elected_fibers)
		spanbpf_runtime.elected_fibers->suspend(fiber, bytes);
}

static void resume(struct spanbpf_fiber *fiber, uintptr_t bytes)
{
	if (!try_switch_while_idle(fiber, bytes, true))
		resume_otherwise(fiber, bytes);
}

static void suspend(struct spanbpf_fiber *fiber, uintptr_t bytes)
{
	if (!try_switch_while_idle(fiber, bytes, false))
		suspend_otherwise(fiber, bytes);
}

/* The exported names may be bound to another copy, but these tables always lead to this one. */
static const struct entry_points entry_points = {
	.enter = enter,
	.enter_dynamic = enter_dynamic,
	.leave = leave,
	.enter_label = enter_label,
	.id = set_id,
	.record = record,
	.now = read_clock,
	.enter_function = spanbpf_enter_function,
	.leave_function = spanbpf_leave_function,
};
static const struct fiber_entry_points fiber_entry_points = { resume, suspend };

const struct self_link *spanbpf_self_link(void)
{
	return does_the_work() ? &spanbpf_own_link : spanbpf_runtime.elected_self_link;
}

/* The loader embeds a copy to calibrate with, and starts it only when it needs it. */
#ifdef SPANBPF_EMBEDDED
static const struct runtime_copy this_copy = { &entry_points, &fiber_entry_points,
					       &spanbpf_own_link, true };
#else
static const struct runtime_copy this_copy = { &entry_points, &fiber_entry_points,
					       &spanbpf_own_link, false };

__attribute__((constructor(101))) void spanbpf_start_runtime(void)
{
	spanbpf_start(&this_copy);
}

static __attribute__((destructor(101))) void after_main(void)
{
	spanbpf_note_exit();
}
#endif

void spanbpf_enter(struct spanbpf_site *site, uintptr_t mark) EXPORT_AS(enter);
void spanbpf_enter_dynamic(const char *name, uintptr_t mark) EXPORT_AS(enter_dynamic);
void spanbpf_leave(uintptr_t mark) EXPORT_AS(leave);
void spanbpf_enter_label(const char *key, const char *value, uintptr_t mark) EXPORT_AS(enter_label);
void spanbpf_id(uint64_t id) EXPORT_AS(set_id);
void spanbpf_record(struct spanbpf_site *site, uint64_t start) EXPORT_AS(record);
uint64_t spanbpf_now(void) EXPORT_AS(read_clock);
void spanbpf_resume(struct spanbpf_fiber *fiber, uintptr_t bytes) EXPORT_AS(resume);
void spanbpf_suspend(struct spanbpf_fiber *fiber, uintptr_t bytes) EXPORT_AS(suspend);
