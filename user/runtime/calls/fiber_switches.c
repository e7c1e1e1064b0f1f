/* SPDX-License-Identifier: MIT */
/*
 * Fibers that switch without SPANBPF_RESUME share their thread's stack of open spans, so one
 * fiber's spans would appear under another's. The evidence is a leave that comes from another call
 * stack, for a span that the runtime has already evicted as unbalanced, or that is open on another
 * thread. The loader then shows nothing of that thread, and counts its calls as lost.
 */
#include "runtime/calls/fiber_switches.h"

#include "runtime/calls/identity.h"
#include "runtime/state/compiler.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#define EVICTIONS 61
/* A leave out of order mostly comes from the function that evicted it. */
#define SAME_FRAME_BYTES 4096
#define OWN_STACK_BYTES (1UL << 20)

/*
 * All threads share this table, because a fiber may continue in another thread. Accesses are
 * relaxed, since a race only delays the evidence.
 */
static struct eviction {
	uintptr_t mark, stack_pointer;
} evictions[EVICTIONS];

/* After this many, only some stray leaves are worth a search of the other threads' stacks. */
#define FREE_SEARCHES 64
#define SEARCH_GAP 256

void spanbpf_note_eviction(const struct thread *thread, uintptr_t mark, uintptr_t outer_mark)
{
	struct eviction *eviction = &evictions[mark % EVICTIONS];
	uintptr_t stack_pointer = (uintptr_t)__builtin_frame_address(0);

	/* A mark between the stack pointer and the enclosing span's mark is on this call stack. */
	if (thread->fiber_depth ||
	    (outer_mark - stack_pointer < OWN_STACK_BYTES &&
	     mark - stack_pointer < outer_mark - stack_pointer + SAME_FRAME_BYTES)) {
		spanbpf_expect_stray_leave(mark);
		return;
	}
	STORE(eviction->mark, mark);
	STORE(eviction->stack_pointer, stack_pointer);
}

void spanbpf_expect_stray_leave(uintptr_t mark)
{
	if (LOAD(evictions[mark % EVICTIONS].mark) == mark)
		STORE(evictions[mark % EVICTIONS].mark, 0);
}

static bool holds_mark(const struct thread *other, uintptr_t mark)
{
	uint32_t ready = LOAD(other->ready_frames);

	if (LOAD(other->identity.process_id) != spanbpf_process.identity.id)
		return false;
	for (uint32_t depth = 1; depth < ready; depth++)
		if (LOAD(other->frames[depth].mark) == mark &&
		    (LOAD(other->frames[depth].node) || !LOAD(other->active)))
			return true;
	return false;
}

/*
 * A span that ends on another thread is still open on the thread that entered it, and adopts that
 * thread's later spans. Returns true if it finds such a thread. The accesses are relaxed, since the
 * frame was pushed before the span was handed over.
 */
static bool blame_other_thread(const struct thread *thread, uintptr_t mark)
{
	static uint32_t searches;
	uint32_t count = __atomic_fetch_add(&searches, 1, __ATOMIC_RELAXED);
	bool found = false;

	if (count >= FREE_SEARCHES && count % SEARCH_GAP)
		return false;
	for (uint32_t index = 0; index < LOAD(spanbpf_process.identity.stacks_used); index++) {
		struct thread *other = spanbpf_stack_at(index);

		if (other == thread || !holds_mark(other, mark))
			continue;
		STORE(other->identity.mixes_fibers, 1);
		stop_fast_path(other);
		found = true;
	}
	return found;
}

void spanbpf_note_stray_leave(struct thread *thread, uintptr_t mark)
{
	const struct eviction *eviction = &evictions[mark % EVICTIONS];
	uintptr_t stack_pointer = (uintptr_t)__builtin_frame_address(0);
	uintptr_t moved = stack_pointer - LOAD(eviction->stack_pointer);
	bool is_off_stack = mark - stack_pointer >= OWN_STACK_BYTES;

	if ((mark & SPANBPF_UNSCOPED_) && thread->active)
		ADD(thread->shard->wrong_tokens, 1);
	if ((mark & SPANBPF_UNSCOPED_) || thread->fiber_depth)
		return;
	if (LOAD(eviction->mark) != mark) {
		/* With no frame of its own, the thread may have been handed a whole stack. */
		if ((is_off_stack || thread_top == &thread->frames[1] ||
		     thread_top[-1].mark - mark >= OWN_STACK_BYTES) &&
		    blame_other_thread(thread, mark) && thread->active)
			ADD(thread->shard->fiber_losses, 1);
		return;
	}
	spanbpf_expect_stray_leave(mark);
	/* AddressSanitizer can keep marks off the stack, as a coroutine does. */
	if (moved + SAME_FRAME_BYTES < 2UL * SAME_FRAME_BYTES &&
	    (!is_off_stack || spanbpf_runtime.has_address_sanitizer))
		return;
	thread->identity.mixes_fibers = 1;
	if (thread->active)
		STORE(thread->shard->mixes_fibers, 1);
}
