/* SPDX-License-Identifier: MIT */
/*
 * Fibers that switch without SPANBPF_RESUME share their thread's stack of open spans, so one
 * fiber's spans would appear under another's. The evidence is a leave that comes from another call
 * stack, for a span that the runtime has already evicted as unbalanced. The loader then shows
 * nothing of that thread, and counts its calls as lost.
 */
#include "runtime/calls/fiber_switches.h"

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

/* AddressSanitizer can keep marks off the stack, as a coroutine does. */
extern void address_sanitizer(void) __asm__("__asan_init")
	__attribute__((weak, visibility("default")));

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

void spanbpf_note_stray_leave(struct thread *thread, uintptr_t mark)
{
	const struct eviction *eviction = &evictions[mark % EVICTIONS];
	uintptr_t stack_pointer = (uintptr_t)__builtin_frame_address(0);
	uintptr_t moved = stack_pointer - LOAD(eviction->stack_pointer);

	if (thread->fiber_depth || !spanbpf_process.header || LOAD(eviction->mark) != mark)
		return;
	spanbpf_expect_stray_leave(mark);
	if (moved + SAME_FRAME_BYTES >= 2UL * SAME_FRAME_BYTES ||
	    (mark - stack_pointer >= OWN_STACK_BYTES && !address_sanitizer))
		STORE(thread->shard->mixes_fibers, 1);
}
