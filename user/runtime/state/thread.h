/* SPDX-License-Identifier: MIT */
/*
 * A thread's private state.
 *
 * A thread is idle or active. While it is idle, the header's inline code pushes and pops frames by
 * itself, and no frame has a node. A frame's gate is the word that the inline code tests to decide
 * that. While the thread is active, the gates send every span to the runtime, and each frame has an
 * open node. The exception is the frame that the runtime is working on. So a signal handler that
 * finds no node in the top frame knows that it has interrupted the runtime.
 */
#ifndef SPANBPF_RUNTIME_STATE_THREAD_H
#define SPANBPF_RUNTIME_STATE_THREAD_H

#include "runtime/state/compiler.h"
#include "runtime/state/thread_locals.h"

#include <spanbpf.h>
#include <spanbpf/arena.h>
#include <spanbpf/frames.h>
#include <spanbpf/journal.h>
#include <spanbpf/key.h>
#include <spanbpf/slots.h>
#include <spanbpf/trail.h>

/*
 * A span's mark is an address in its scope's stack frame. A mark further than this below the stack
 * pointer is taken to be on another stack.
 */
#define DEAD_STACK_BYTES 65536UL

#define WARM_UP_SPANS 16
#define LIST_END UINT32_MAX

/* Flags of the sites that the runtime makes. */
enum {
	SITE_DYNAMIC = 1 << 8,
	SITE_NO_ROOM = 1 << 9,
	SITE_IS_OTHER = 1 << 10
};

#define THREAD_TEXT_BYTES 16384
#define HINTS 4096

/* The state of --timing sampled, which calls/sampling.c explains. */
struct sampler {
	uint64_t visit_cycles, grant_cycles; /* the times of the last visit and the last grant */
	uint64_t next_look_cycles, next_review_cycles;
	uint64_t wary_until;
	uint64_t usual_gap_cycles, usual_gap_until; /* a gap between visits that no span caused */
	uint64_t pause_cycles, pause_end_cycles;    /* the last pause whose place was known */
	uint64_t paused_cycles;			    /* the sum of those */
	uint32_t cursor, hot_paths, hot_paths_so_far;
	/* The outermost untimed call, as it was last seen. */
	const struct arena_node *lingering;
	uint64_t lingering_word, lingering_since;
};

/* The cost of some work that is too short to be timed on each turn. calls/work_cost.h uses it. */
struct work_cost {
	uint32_t cycles, turns;
};

/* What the leases that apply to the process ask of it, as this thread last read them. */
struct terms {
	uint64_t word; /* spanbpf_semaphores; 0 if spans are off */
	uint64_t changes, valid_until;
	uint64_t newest_serial;
	uint64_t attach_cycles; /* the earliest; 0 if no lease applies */
	uint64_t window_cycles, long_call_cycles;
	uint32_t leases;
	uint32_t flags_of_all, flags_of_any;
	uint32_t readers; /* the leases that are in the audience of the thread's arena */
	uint32_t listeners[PROBE_KINDS]; /* those of the readers that listen to each probe */
};

/* The thread's arena. The runtime trusts these fields, and not their copies in shared memory. */
struct thread_arena {
	struct slot *slot; /* NULL if there is none */
	struct arena_header *header;
	struct arena_node *nodes;
	struct arena_row *rows;
	char *names;
	uint64_t state, newest_serial, born_cycles;
	uint32_t audience, number, tier;
	uint32_t rows_used, name_bytes_used, name_tree;
	uint32_t older_nodes; /* how many were made by threads that have exited */
	struct journal journal;
	uint64_t journal_cycles; /* a longer call goes in the journal; 0 if none does */
	uint64_t journal_calls, journal_reports; /* the two words of the journal's head */
	bool holds_life;
	bool is_full; /* the thread should move to another arena */
};

/* Never equal to spanbpf_semaphores. */
#define NO_WORD UINT64_MAX

/* THREAD_BYTES is also its alignment, so masking a frame's address finds it. */
struct thread {
	struct thread_identity identity;
	/*
	 * The fast path runs while spanbpf_semaphores equals one of these. The first is for the
	 * cycle counter with no trail.
	 */
	uint64_t fastest_word __attribute__((aligned(64)));
	uint64_t fast_word;
	uint64_t next_visit_cycles; /* A leave after this time goes to spanbpf_finish_leave. */
	/* Whether the gates let calls go untimed. */
	bool counts;
	uint64_t next_trap_cycles;
	struct arena_shard *shard; /* of its arena */
	struct arena_node *root;
	uintptr_t busy_mark; /* The mark of the span that is in the slow path, or 0. */
	/* How many frames are in use. The gates of the last, and of the one after it, are shut. */
	uint32_t ready_frames;
	/* How many functions were entered above the top frame and got no frame. */
	uint32_t unpushed;
	/* The depth of the running fiber's first frame, or 0 outside any fiber. */
	uint32_t fiber_depth;
	uint32_t newest_node;		/* also the number of nodes */
	uint32_t slow_calls_due;	/* before the fast path may run again */
	uint32_t unreported_interrupts; /* the loss `interrupted`, from while it had no arena */
	uint64_t next_move_cycles;
	uint32_t flush_cursor;
	uint64_t idle_since_cycles;
	enum arena_loss other_cause; /* why the open [other] was entered */
	bool active;
	bool flush_turn;
	bool has_long_calls;
	uint64_t calls_since_round, gap_calls, fastest_round_cycles;
	uint64_t window_cycles; /* the one that its nodes' thresholds are for */
	uint64_t random;
	/* Calls that began up to this time may be missing from the trail. */
	uint64_t trail_cut_cycles;
	uint32_t trail_count;
	/* The nodes whose threshold_cycles is set, as a list that ends in LIST_END. */
	uint32_t nodes_with_threshold;
	struct work_cost name_cost, label_cost, suspend_cost, resume_cost;
	struct sampler sampler;
	struct terms terms;
	struct thread_arena arena;
	uint64_t arena_process_id; /* after a fork, the arena is the parent's */
	/* Not 0 while the arena is a dummy, which memory/dummy_arena.h explains. */
	uint32_t steps_in_handler_left;
	struct arena_row scratch_rows[2] __attribute__((aligned(64)));
	struct arena_node scratch;
	/* Frame 0 stands for the root. No span stays in the last two. */
	struct spanbpf_frame frames[PATH_DEPTH_MAX + 3] __attribute__((aligned(64)));
	/* The sites and names of open dynamic spans and labels. */
	char text[THREAD_TEXT_BYTES] __attribute__((aligned(8)));
	struct long_calls long_calls;
	/* The trail has room for a calibration round, whose calls are then removed. */
	union {
		struct trail_call trail[TRAIL_CALLS + ARENA_CALIBRATION_SPANS + WARM_UP_SPANS];
		/* While the trail is empty: a cache of nodes by their parent and name. */
		uint32_t hints[HINTS];
	};
};

_Static_assert(sizeof(struct thread) <= THREAD_BYTES, "a thread's state fits its slot");

ALWAYS_INLINE struct thread *thread_of(struct spanbpf_frame *frame)
{
	return (struct thread *)((char *)frame - ((uintptr_t)frame & (THREAD_BYTES - 1)));
}

/* Returns true for the site of a dynamic span or a label, which is in the thread's text. */
ALWAYS_INLINE bool thread_owns(const struct thread *thread, const struct spanbpf_site *site)
{
	return (uintptr_t)site - (uintptr_t)thread < THREAD_BYTES;
}

/*
 * Tests the site, and does not compare addresses, because the linker may have bound spanbpf_top to
 * another copy of the runtime, which has its own spanbpf_no_frames.
 */
ALWAYS_INLINE struct thread *current_thread(void)
{
	return thread_top[-1].site ? thread_of(thread_top) : NULL;
}

ALWAYS_INLINE struct arena_shard *arena_shard_of(const struct thread_arena *arena)
{
	return (struct arena_shard *)((char *)arena->header + SLOT_SHARD_OFFSET);
}

/* For a signal handler: returns the mark of the runtime's work that it has interrupted, or 0. */
ALWAYS_INLINE uintptr_t interrupted_mark(const struct thread *thread)
{
	if (thread->busy_mark)
		return thread->busy_mark;
	return thread->active && !thread_top[-1].node ? thread_top[-1].mark : 0;
}

/*
 * A signal handler runs lower on the stack than the work that it interrupted. A higher mark means
 * that a handler has left that work with longjmp.
 */
ALWAYS_INLINE bool has_interrupted(uintptr_t mark, uintptr_t work_mark)
{
	return work_mark && mark - work_mark >= DEAD_STACK_BYTES;
}

/* Sends the thread's next span to the slow path. */
ALWAYS_INLINE void stop_fast_path(struct thread *thread)
{
	STORE(thread->fastest_word, NO_WORD);
	STORE(thread->fast_word, NO_WORD);
}

/* The thread must be active. */
ALWAYS_INLINE void count_loss(struct thread *thread, enum arena_loss cause)
{
	ADD(thread->shard->losses[cause], 1);
}

ALWAYS_INLINE enum name_kind site_kind(const struct spanbpf_site *site)
{
	return site->flags & SITE_KIND_MASK;
}

#endif
