/* SPDX-License-Identifier: MIT */
/*
 * What the runtime's files share. Nothing here is exported, but a static link sees every name,
 * so each one starts with spanbpf_.
 *
 * A thread is idle or active. Idle, the header pushes and pops frames by itself and no frame has
 * a node. Active, every gate is shut and each frame has an open node, except the one that the
 * runtime is working on: a signal handler that finds no node on top has interrupted it.
 */
#ifndef SPANBPF_RUNTIME_H
#define SPANBPF_RUNTIME_H

#include <spanbpf.h>
#include <spanbpf/arena.h>
#include <spanbpf/clock.h>
#include <spanbpf/frames.h>
#include <spanbpf/key.h>
#include <spanbpf/probes.h>
#include <spanbpf/trail.h>

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define EXPORT_AS(function) __attribute__((alias(#function)))

/* One whole word, in no particular order: for values that the loader reads alone. */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
/* For a word that only this thread writes. Release: what it stored before is visible first. */
#if defined(__x86_64__)
#define ADD(place, amount) \
	__asm__ __volatile__("addq %1, %0" : "+m"(place) : "er"((uint64_t)(amount)) : "memory")
#else
#define ADD(place, amount) __atomic_store_n(&(place), LOAD(place) + (amount), __ATOMIC_RELEASE)
#endif
/* Keeps the order of this thread's accesses as its own signal handlers see them. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* A mark further than this below the stack pointer is taken to be on some other stack. */
#define DEAD_STACK_BYTES 65536UL

/* Neither a name's hash, which has its top bit set, nor the 0 of a site that has none yet. */
enum {
	NAME_HASH_NONE = 1,
	NAME_HASH_SCRATCH
};
#define SCRATCH_ROW 1
#define WARM_UP_SPANS 16
#define LIST_END UINT32_MAX

/* Flags of the sites that the runtime makes. */
enum {
	SITE_DYNAMIC = 1 << 8,
	SITE_NO_ROOM = 1 << 9
};

/* A thread's private state. Its size is also its alignment, so a frame leads to it. */
#define THREAD_BYTES 65536UL
#define THREAD_TEXT_BYTES 16384
#define HINTS 4096

/* See sampling.c. */
struct sampler {
	uint64_t visit_cycles, grant_cycles; /* when the last was */
	uint64_t next_look_cycles, next_round_cycles;
	uint64_t wary_until;
	uint64_t usual_gap_cycles, usual_gap_until; /* a gap that was seen, and was no surprise */
	uint32_t cursor, hot_paths, hot_paths_so_far;
	/* The outermost untimed call, as it was last seen. */
	const struct arena_node *lingering;
	uint64_t lingering_word, lingering_since;
};

struct thread {
	uint64_t next_visit_cycles; /* a leave after then goes to spanbpf_finish_leave */
	bool counts; /* its gates let calls go untimed; while any such call is open, they stay so */
	uint64_t next_trap_cycles;
	struct arena_shard *shard;
	struct arena_node *root;
	uintptr_t busy_mark;   /* of the span that is in the general path, or 0 */
	uint32_t ready_frames; /* those that have a gate; the last one's is always shut */
	uint32_t unpushed;     /* functions that were entered above the top frame, and have none */
	uint32_t fiber_depth;  /* of the running fiber's first frame; 0 outside any */
	uint32_t newest_node;
	uint32_t node_count;
	uint32_t flush_cursor;
	uint64_t idle_since_cycles;
	enum arena_loss other_cause; /* why the open [other] was entered */
	bool active;
	bool flush_turn;
	uint64_t calls_since_burst, gap_calls, fastest_burst_cycles;
	uint64_t window_cycles; /* the control block's, as last seen */
	uint64_t random;
	uint64_t trail_cut_cycles; /* calls that began up to then may be missing from the trail */
	uint32_t trail_count;
	uint32_t notable_nodes; /* those whose threshold_cycles is set; a list that ends in LIST_END
				 */
	struct sampler sampler;
	struct arena_node scratch __attribute__((aligned(64)));
	/* Frame 0 stands for the root; the last is never pushed. */
	struct spanbpf_frame frames[PATH_DEPTH_MAX + 2] __attribute__((aligned(64)));
	/* The sites and names of open dynamic spans and labels. */
	char text[THREAD_TEXT_BYTES] __attribute__((aligned(8)));
	struct long_calls long_calls;
	/* With room for one burst of self_timing.c, which it then takes back. */
	union {
		struct trail_call trail[TRAIL_CALLS + ARENA_CALIBRATION_SPANS + WARM_UP_SPANS];
		/* While there is no trail: hints of nodes, by their parent and name. */
		uint32_t hints[HINTS];
	};
};

_Static_assert(sizeof(struct thread) <= THREAD_BYTES, "a thread's state fits its place");
#define SAME_PLACE(field) \
	(offsetof(struct spanbpf_counter, field) == offsetof(struct arena_node, field))
_Static_assert(SAME_PLACE(name_hash) && SAME_PLACE(last_child) && SAME_PLACE(successor) &&
		       SAME_PLACE(untimed) && SAME_PLACE(untimed_limit),
	       "the header's inline code knows these");
_Static_assert((int)NAME_WAIT == SPANBPF_KIND_WAIT_ && (int)NAME_RECORD == SPANBPF_KIND_RECORD_,
	       "sites carry kinds");

#if defined(__x86_64__)
#define PAGE_BYTES_MAX 4096
#else
#define PAGE_BYTES_MAX 65536
#endif

/* Whole pages, which read as zeros in the child of any fork, whether or not its handlers ran. */
struct process {
	/* The tuned path runs, on that clock, while `semaphores - 1` is below this. */
	uint64_t tuned_below[SPAN_CLOCK_KINDS];
	uint64_t counting_gate;	     /* so in such a child, inline code takes the thread for idle */
	struct arena_header *header; /* NULL: there is no arena, and nothing is timed */
	struct arena_row *rows;
	uint64_t top_bit_flip; /* see top_bit */
	struct arena_control *control;
	struct arena_shard *shards;
	struct arena_node *nodes;
	char *names;
	/* How much of each pool is accessible. */
	uint64_t shard_bytes, node_bytes, row_bytes, name_bytes;
	uint32_t live_threads;
} __attribute__((aligned(PAGE_BYTES_MAX)));

/* The entry points of one copy of the runtime. */
struct entry_points {
	void (*enter)(struct spanbpf_site *site, uintptr_t mark);
	void (*enter_dynamic)(const char *name, uintptr_t mark);
	void (*leave)(uintptr_t mark);
	void (*enter_label)(const char *key, const char *value, uintptr_t mark);
	void (*id)(uint64_t id);
	void (*record)(struct spanbpf_site *site, uint64_t start);
	uint64_t (*now)(void);
	void (*enter_function)(struct spanbpf_site *site, uintptr_t stack_pointer);
	void (*leave_function)(uintptr_t function, uintptr_t stack_pointer);
};

/* Apart from the others, as the elected copy may be of a release that lacks them. */
struct fiber_entry_points {
	void (*resume)(struct spanbpf_fiber *fiber, uintptr_t bytes);
	void (*suspend)(struct spanbpf_fiber *fiber, uintptr_t bytes);
};

enum opening {
	OPEN_WHOLE_IF_GUARDED,
	OPEN_WHOLE,
	OPEN_AS_NEEDED
};

#define GUARD_OFFSET 16384 /* in a mapping's first block */
#define GUARD_BYTES 16384
/* What is open from the start in any case. */
#define FIRST_THREADS 64
#define FIRST_NODES 2048

struct runtime {
	const struct entry_points *elected; /* another copy that does the work, or NULL */
	const struct fiber_entry_points *elected_fibers;
	enum span_clock clock;
	bool strict_overcommit;
	enum opening opening;
	uint32_t shrink;
	struct arena_layout layout;
	char *threads;
	uint64_t thread_bytes; /* accessible so far */
	pthread_key_t exit_key;
	uint64_t other_hash;
	struct block_table *blocks;		   /* NULL unless libspanbpf_alloc is in use */
	uint64_t cycles_per_milli;		   /* roughly */
	uint64_t trap_cycles_min, trap_cycles_max; /* what a trap can plausibly cost */
};

extern struct runtime spanbpf_runtime;
extern struct process spanbpf_process;
/* The kernel raises and lowers these. */
extern volatile uint64_t spanbpf_semaphores;
extern const uint64_t spanbpf_shut_gate;
/* What spanbpf_top points into while a thread has no stack of its own. They have no site. */
extern struct spanbpf_frame spanbpf_no_frames[2];
/* Unlike spanbpf_top it outlasts the thread's destructors, for the wake-up that ends a join. */
extern __thread struct long_calls *spanbpf_long_calls __attribute__((tls_model("initial-exec")));

#ifdef SPANBPF_TEST_CLOCK
uint64_t spanbpf_test_clock(bool advance);
#define span_now(kind) ((void)(kind), spanbpf_test_clock(true))
#define stopwatch() spanbpf_test_clock(false)
#define span_now_after(reading) spanbpf_test_clock(true)
#else
/* Times spans. */
#define span_now(kind) span_clock_read(kind)
/* Times the runtime's own work. */
#define stopwatch() span_clock_read(spanbpf_runtime.clock)
/* One reading both stops the stopwatch and starts a span. */
#define span_now_after(reading) (reading)
#endif

ALWAYS_INLINE struct thread *thread_of(struct spanbpf_frame *frame)
{
	return (struct thread *)((char *)frame - ((uintptr_t)frame & (THREAD_BYTES - 1)));
}

/* True of the site of a dynamic span or a label, which is in the thread's text. */
ALWAYS_INLINE bool thread_owns(const struct thread *thread, const struct spanbpf_site *site)
{
	return (uintptr_t)site - (uintptr_t)thread < THREAD_BYTES;
}

/* Not by address: spanbpf_top may be bound to another copy's, which starts at that copy's frames.
 */
ALWAYS_INLINE struct thread *current_thread(void)
{
	return spanbpf_top[-1].site ? thread_of(spanbpf_top) : NULL;
}

/*
 * The place of the highest bit, given top_bit(1, 0) as `flip`. bsr is slow on AMD cores. lzcnt is
 * not, and a core too old to have it runs it as bsr; the two results differ by an xor with 63.
 */
ALWAYS_INLINE uint64_t top_bit(uint64_t value, uint64_t flip)
{
#if defined(__x86_64__)
	__asm__("lzcnt %0, %0" : "+r"(value) : : "cc");
	return value ^ flip;
#else
	(void)flip;
	return 63 - (uint64_t)__builtin_clzll(value);
#endif
}

ALWAYS_INLINE uint64_t lower(uint64_t first, uint64_t second)
{
	return first < second ? first : second;
}

ALWAYS_INLINE bool probe_is_on(enum probe probe)
{
	return (spanbpf_semaphores >> (16 * probe) & 0xffff) != 0;
}

ALWAYS_INLINE void count_loss(struct thread *thread, enum arena_loss cause)
{
	ADD(thread->shard->losses[cause], 1);
}

ALWAYS_INLINE enum name_kind site_kind(const struct spanbpf_site *site)
{
	return site->flags & SITE_KIND_MASK;
}

ALWAYS_INLINE uint32_t node_index(const struct arena_node *node)
{
	return (uint32_t)(((uintptr_t)node - (uintptr_t)spanbpf_process.nodes) / sizeof(*node));
}

/* start.c: true once this copy has its memory or has found the copy that does the work. */
bool spanbpf_start(void);
void spanbpf_use_clock(enum span_clock clock);
/* machine.c */
enum span_clock spanbpf_choose_clock(void);
bool spanbpf_overcommit_is_strict(void);
enum opening spanbpf_choose_opening(void);
bool spanbpf_children_get_arenas(void);

/* elect.c */
void *spanbpf_find_note(uint32_t type, bool (*is_wanted)(void *slot));
/* True if another copy does the work. */
bool spanbpf_find_elected(void);
void spanbpf_become_elected(void);

/* announce.c */
const char *spanbpf_run_socket(void);
void spanbpf_announce(const char *socket_name);

/* memory.c. False if pools must open as they fill. The guard's place must be unused. */
bool spanbpf_open_whole(char *memory, uint64_t bytes);
/* Makes the front of a pool accessible. */
bool spanbpf_commit(void *pool, uint64_t *accessible_bytes, uint64_t wanted_bytes);

/* arena.c. The take functions return 0 when the pool is full. */
bool spanbpf_arena_create(uint32_t flags);
void spanbpf_forget_arena(void);
struct arena_shard *spanbpf_claim_shard(uint32_t index, uint64_t freed_by);
uint32_t spanbpf_take_node(bool from_reserve);
uint32_t spanbpf_take_row(void);
uint32_t spanbpf_take_name_bytes(uint32_t bytes);

/* tree.c */
struct arena_node *spanbpf_make_root(struct thread *thread);
struct arena_node *spanbpf_child_for(struct thread *thread, struct spanbpf_frame *frame);
bool spanbpf_intern_other(void);
const char *spanbpf_node_name(const struct arena_node *node);

/* thread.c */
struct thread *spanbpf_thread_acquire(void);
void spanbpf_thread_release(void *thread);
void spanbpf_thread_after_fork(void);
void spanbpf_set_gates(struct thread *thread);

/* stack.c */
void spanbpf_stack_grow(struct thread *thread);
bool spanbpf_stack_make_room(struct thread *thread);
struct spanbpf_frame *spanbpf_stack_first_dead(struct thread *thread,
					       const struct spanbpf_site *site, uintptr_t mark,
					       uintptr_t stack_pointer);
/* The innermost frame of that function or, if it is 0, with that mark. */
struct spanbpf_frame *spanbpf_stack_find(struct thread *thread, uintptr_t mark, uintptr_t function);
void spanbpf_stack_compact(struct thread *thread);
/* A dynamic span's name, or with a key a label's value. */
struct dynamic_name {
	const char *key, *text;
};
struct spanbpf_site *spanbpf_stack_copy_name(struct thread *thread, struct dynamic_name name);

/* span.c */
extern const struct entry_points spanbpf_entry_points;

/* fibers.c */
extern const struct fiber_entry_points spanbpf_fiber_entry_points;

/* functions.c */
void spanbpf_enter_function(struct spanbpf_site *site, uintptr_t stack_pointer);
void spanbpf_leave_function(uintptr_t function, uintptr_t stack_pointer);

/* general.c: `site` is NULL for a dynamic span or a label. */
void spanbpf_enter_general(struct spanbpf_site *site, uintptr_t mark, struct dynamic_name name,
			   uintptr_t stack_pointer);
/* Makes the calling thread active if it should be, and returns it if it is. */
struct thread *spanbpf_catch_up(void);
void spanbpf_record_general(struct spanbpf_site *site, uint64_t start);
void spanbpf_leave_general(uintptr_t mark, uintptr_t function);
void spanbpf_finish_leave(struct spanbpf_frame *frame, struct arena_node *node, uint64_t cycles);
void spanbpf_end_all(struct thread *thread);
void spanbpf_forget_nodes(struct thread *thread);

/* notable.c: `frame` is being left, and its call is not counted yet. */
void spanbpf_note_call(struct thread *thread, const struct spanbpf_frame *frame,
		       struct arena_node *node, uint64_t stretch_cycles, uint64_t cycles);
/* A stretch is a call, or what a fiber ran of one at a time. Returns what the next must outlast. */
uint64_t spanbpf_note_stretch(struct thread *thread, const struct spanbpf_frame *frame,
			      const struct arena_node *node, uint64_t cycles);

/* sampling.c: `frame` is being left; its call was timed, and has been counted. */
void spanbpf_sample(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		    uint64_t cycles);
void spanbpf_restart_sampling(struct thread *thread, uint64_t now);

/* trail.c */
void spanbpf_trail_add(struct thread *thread, const struct arena_node *node, uint64_t cycles);
/* Where the calls that began at `start` or later begin. */
uint32_t spanbpf_trail_since(const struct thread *thread, uint64_t start);

/* allocations.c */
void spanbpf_link_allocations(void);

/* ledger.c */
void spanbpf_report_calls(struct thread *thread, struct arena_node *node);
void spanbpf_report_all(struct thread *thread);

/* self_timing.c: `frame` is being left, and has no node. */
void spanbpf_restart_self_timing(struct thread *thread);
void spanbpf_time_self(struct thread *thread, struct spanbpf_frame *frame);

/* probes.c */
void spanbpf_probe_count(uint64_t key, uint64_t calls);
void spanbpf_probe_enter(const char *name, uint64_t hash, uint64_t parent_key, uint64_t depth);
void spanbpf_probe_leave(const char *name, uint64_t key, uint64_t depth, uint64_t counted,
			 uint64_t recorded_cycles);
void spanbpf_probe_slow(const struct slow_report *report, const struct trail_call *inside,
			uint64_t count);

#pragma GCC visibility pop
#endif
