/* SPDX-License-Identifier: MIT */
/*
 * An arena is shared memory in which the runtime keeps its totals and the loader reads them. Each
 * active thread has one, in a slot that slots.h describes. Versions 1 and 2 have one arena for the
 * whole process, with a shard for each thread and a control block in place of leases:
 *
 *   header | control | shards | nodes | rows | names
 *
 * Nodes, rows and names fill from the front and never shrink, so what is in use has no holes. Index
 * 0 of each stands for "none". Every value can be read alone, with no lock. The loader trusts
 * nothing that it reads. In a node it writes only two words, for which any value is safe.
 *
 * An application keeps its runtime for years: a change to these layouts needs a new
 * ARENA_VERSION, and the loader goes on reading the old one. Spare words are zero.
 */
#ifndef SPANBPF_ARENA_H
#define SPANBPF_ARENA_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ARENA_MAGIC 0x006670626e617073ULL /* "spanbpf" */
#define ARENA_VERSION 3
/* The last version with one arena for a process. Version 1 has zeros in the fields for sampling. */
#define ARENA_VERSION_OF_PROCESS 2
#define ARENA_FILE_NAME "spanbpf"
/* Names the socket at which `spanbpf run` waits for each runtime that starts. */
#define ARENA_RUN_VARIABLE "SPANBPF_RUN_SOCKET"
/* If this is set too, a child that shares no memory with its parent also waits there. */
#define ARENA_FORKS_VARIABLE "SPANBPF_RUN_FORKS"

/* Under `run`, a program with no runtime loads the one at this path. */
#define ARENA_RUNTIME_VARIABLE "SPANBPF_RUN_RUNTIME"

#define ARENA_BLOCK_BYTES 65536UL /* a multiple of every page size */
#define ARENA_SHARDS 4096U
#define ARENA_NODES 262144U
#define ARENA_ROWS 2097152U
#define ARENA_NAME_BYTES 8388608U
#define ARENA_DYNAMIC_NAMES 16384U
#define ARENA_SHRINK_MAX 6 /* under RLIMIT_AS, each pool is halved up to this often */

enum arena_loss {
	ARENA_LOSS_PATHS,
	ARENA_LOSS_DEPTH,
	ARENA_LOSS_THREADS,
	ARENA_LOSS_NAMES,
	ARENA_LOSS_LONG_NAMES,
	ARENA_LOSS_HISTOGRAM,
	ARENA_LOSS_UNBALANCED,
	ARENA_LOSS_INTERRUPTED,
	ARENA_LOSS_LABELS,
	ARENA_LOSS_BLOCKS,
	ARENA_LOSS_KINDS
};

enum arena_flag {
	ARENA_ANNOUNCED = 1,	  /* the runtime waits for `spanbpf run` before its first span */
	ARENA_FORKED = 2,	  /* made in the child of a fork */
	ARENA_SEES_MALLOC = 4,	  /* the program's allocations pass through libspanbpf_alloc */
	ARENA_CHILDREN_APART = 8, /* each of its children founds a family of its own */
	ARENA_TAKES_STACKS = 16,  /* it can keep the stacks of allocations */
};

struct arena_header {
	uint64_t magic; /* stored last, with release: the loader acquires it before the rest */
	uint32_t version;
	uint32_t shrink;
	uint32_t clock; /* enum span_clock */
	uint32_t flags;
	uint64_t semaphores_address; /* tells the loader which file holds the runtime */
	uint64_t exit_cycles;	     /* when exit() began, or 0 */
	uint32_t shards_used;
	uint32_t nodes_used;
	uint32_t rows_used;
	uint32_t name_bytes_used;
	uint32_t dynamic_names;
	uint32_t name_tree;
	/*
	 * The offsets of two thread-local words from the thread pointer. They are the same in every
	 * thread.
	 */
	uint64_t top_offset, long_calls_offset;
	uint64_t losses[ARENA_LOSS_KINDS]; /* the losses of threads that have no shard */
	uint64_t has_sampled;		   /* non-zero before any node has a grant */
};

#define ARENA_SLOW_RULES 256U

/* A call is slow if it is over `cycles`, and over `ratio` times its path's median. */
struct arena_slow_rule {
	uint64_t name_hash; /* 0: any */
	uint64_t cycles, ratio;
};

/* The loader's settings up to version 2. A killed loader's deadlines expire. */
struct arena_control {
	uint64_t attach_cycles; /* the semaphores have been up since then; 0 if not known */
	uint64_t hold_until;	/* fire no spanbpf:count before then; calls are batched */
	uint64_t pause_until;	/* while spanbpf:leave is on, count no call before then */
	/*
	 * Until this deadline, a shard that was freed after `read_cycles` is reused only as a last
	 * resort.
	 */
	uint64_t keep_apart_until;
	uint64_t read_cycles;
	/* These matter only while the semaphores are up. A loader that is alone sets them afresh.
	 */
	/* When the current window began. The slowest calls start afresh from then. */
	uint64_t window_cycles;
	uint64_t long_call_cycles; /* see struct long_calls; 0: keep none */
	/* Non-zero turns on counting of allocations. Blocks of another generation are ignored. */
	uint64_t alloc_generation;
	uint64_t slow_rule_count;
	struct arena_slow_rule slow_rules[ARENA_SLOW_RULES];
	uint64_t sample_until; /* until then, hot and short paths may be timed on a share of their
				  calls */
};

/* A deadline further off than this is not the loader's, and is ignored. */
#define ARENA_DEADLINE_CYCLES_MAX (1ULL << 34)

#define ARENA_CALIBRATION_SPANS 112
#define ARENA_CALIBRATION_COUNT_BITS 24

/* A shard is one thread's part of the arena. When the thread exits, a later thread reuses it. */
struct arena_shard {
	uint32_t taken;
	uint32_t tid; /* of its latest thread, in the process's own PID namespace */
	/* Odd while spans are timed. Release, after activated_cycles; the loader acquires it. */
	uint64_t state_changes;
	uint64_t activated_cycles; /* when state_changes first became odd after attach_cycles */
	/* In the application's own memory: its first frame, and its spanbpf_top (0 if none). */
	uint64_t frames_address;
	uint64_t top_address;
	uint64_t calls_in_trap; /* reported to the kernel, but perhaps not in its map yet */
	/*
	 * The total cycles of the calibration rounds, shifted above a count of
	 * ARENA_CALIBRATION_COUNT_BITS bits. It wraps.
	 */
	uint64_t calibration_rounds;
	uint64_t owners; /* how many threads have had it. Release, after tid; the loader acquires
			    it. */
	union {
		uint64_t freed_cycles;	  /* up to version 2 */
		uint64_t generated_calls; /* of patched functions, from a JIT compiler's code */
	};
	uint64_t gap_cycles;   /* time between visits that no timed call explains */
	uint64_t mixes_fibers; /* its thread switches fibers unannounced, so its paths are not true
				*/
	uint64_t fiber_losses;
	uint64_t wrong_tokens;	   /* calls of spanbpf_end that matched no open span */
	uint64_t hidden_libraries; /* of its process, whose allocations cannot be seen */
	uint64_t losses[ARENA_LOSS_KINDS];
};

/*
 * A histogram has a row for each power of two and ARENA_ROW_BUCKETS buckets in a row, so the
 * middle of a bucket is within 6.25% of all that it holds. Rows are taken as they are needed.
 */
#define ARENA_ROW_BUCKETS 8U
#define ARENA_NODE_ROWS 48U
#define ARENA_CALL_CYCLES_MAX ((1ULL << (ARENA_NODE_ROWS + 3)) - ARENA_ROW_BUCKETS - 1)

struct arena_row {
	uint64_t calls[ARENA_ROW_BUCKETS];
};

#define ARENA_SLOWEST 3
#define ARENA_CALL_HAS_ID (1ULL << 63)

struct arena_call {
	uint64_t start;	 /* 0 while the rest is being written */
	uint64_t cycles; /* with ARENA_CALL_HAS_ID */
	uint64_t id;
	uint32_t tid;
	uint32_t ordinal; /* the low bits of the node's count, with this call in it */
};

#define ARENA_VARIANCE_UNIT 64
/* The least sampling period. Below it, timing every call is cheaper. */
#define ARENA_PERIOD_MIN 4

/* One path of one shard. Only the shard's thread writes it. */
struct arena_node {
	/*
	 * Twice the cycles spent here, plus 1 while a call is open. Enter subtracts the clock and
	 * leave adds it, so for an open node the reader adds its own reading of the clock.
	 */
	uint64_t time;
	uint64_t start_cycles; /* of the open call; stored before `time` */
	uint64_t calls;
	uint64_t threshold_cycles; /* a longer call needs more than counting; never above max_cycles
				    */
	uint64_t name_hash;
	struct arena_node *last_child; /* pointers are the runtime's alone */
	struct arena_node *successor;  /* the sibling that followed this one last time */
	/*
	 * The last call's bucket, as row * ARENA_ROW_BUCKETS + bucket. The next call adds it to the
	 * histogram, because a store whose address depends on the clock stalls a CPU that may not
	 * speculate past stores. A leave writes the old bucket, then this field, then `calls`.
	 */
	uint32_t pending_bucket;
	union {
		uint32_t shard;		/* in a root, and in all nodes up to version 2 */
		uint32_t rows_distance; /* how many bytes before this node the rows begin */
	};

	uint64_t key; /* stored last, with release: the loader acquires it before the rest */
	uint64_t reported_calls;  /* calls passed to spanbpf:count */
	uint64_t unbinned_calls;  /* calls that found no histogram row */
	uint64_t overhead_cycles; /* time of the slow path directly inside this span */
	uint32_t parent;	  /* 0 for a shard's root */
	uint32_t name;		  /* byte offset in the pool of names */
	uint32_t next_in_shard;
	uint32_t child_tree; /* the children, as a tree that branches on bits of name_hash */
	uint32_t branches[4];

	uint32_t rows[ARENA_NODE_ROWS];

	uint64_t max_cycles;
	uint64_t id, id_start; /* SPANBPF_ID, for the call whose start_cycles is id_start - 1 */
	uint32_t kind;	       /* enum name_kind */
	uint32_t next_with_threshold; /* in the thread's list, or 0 if it is not there */
	struct arena_call slowest[ARENA_SLOWEST];

	uint64_t allocations,
		allocated_bytes; /* in a stack's node, estimates of a part of its parent's */
	uint64_t in_use_bytes;	 /* any thread may change it */
	int32_t bytes_to_sample;
	uint32_t in_use_blocks; /* changes with in_use_bytes; 0 up to version 2 */
	uint32_t trail_index;

	/*
	 * Sampled timing. Each timed call gives a grant, which is a random number of following
	 * calls that go untimed. The timed call stands for them too, so its bucket of the histogram
	 * grows by that number.
	 */
	uint32_t period; /* calls for each timed one; 0 unless the path is hot and short */
	/* Twice the untimed calls, which `calls` leaves out; plus 1 while one is open. */
	uint64_t untimed;
	/*
	 * Calls go untimed while `untimed` is below this. The loader stores 0 to take a grant back.
	 */
	uint64_t untimed_limit;
	/* Twice the sum of the grants. It is odd while it and the next two fields are changing. */
	uint64_t grants;
	uint64_t granted_cycles; /* the sum of each grant times its call's duration */
	/* The variance of granted_cycles, in square cycles over ARENA_VARIANCE_UNIT. It wraps. */
	uint64_t variance;
	/* No grant is given before either time. The loader sets the first. */
	uint64_t watched_until, stalled_until;
	union {
		uint64_t open_mark; /* of the open call, in an arena whose calls are in a journal */
		uint64_t
			review_cycles; /* when the period was last chosen; and the counters then: */
	};
	uint32_t review_calls, review_timed_calls, review_time;
	uint32_t last_cycles; /* of the last call that gave a grant */

	uint64_t earlier_cycles : 63; /* how long the open call ran before its fiber last resumed */
	uint64_t suspends : 1;
};

struct arena_name {
	uint64_t hash;
	uint32_t branches[4];
	uint32_t length;
	uint32_t kind;
	union {
		uint32_t values; /* for a label's key, how many values it has */
		uint32_t file;	 /* for a span, the offset of its site's file; or 0 */
	};
	char text[]; /* ends in NUL; if there is a file, the site's uint32_t line follows */
};

_Static_assert(sizeof(struct arena_shard) == 192, "a shard is whole cache lines");
_Static_assert(sizeof(struct arena_node) == 576, "an odd number of lines, to use every cache set");

/* Offsets and capacities. */
struct arena_layout {
	uint32_t shard_capacity, node_capacity, row_capacity, name_capacity;
	uint64_t control, shards, nodes, rows, names, bytes;
};

static inline uint64_t arena_round_up(uint64_t bytes)
{
	return (bytes + ARENA_BLOCK_BYTES - 1) & ~(ARENA_BLOCK_BYTES - 1);
}

static inline struct arena_layout arena_layout(uint32_t shrink)
{
	struct arena_layout layout = {
		.shard_capacity = ARENA_SHARDS >> shrink,
		.node_capacity = ARENA_NODES >> shrink,
		.row_capacity = ARENA_ROWS >> shrink,
		.name_capacity = ARENA_NAME_BYTES >> shrink,
		.control = ARENA_BLOCK_BYTES,
		.shards = 2 * ARENA_BLOCK_BYTES,
	};

	layout.nodes =
		layout.shards + arena_round_up(layout.shard_capacity * sizeof(struct arena_shard));
	layout.rows =
		layout.nodes + arena_round_up(layout.node_capacity * sizeof(struct arena_node));
	layout.names = layout.rows + arena_round_up(layout.row_capacity * sizeof(struct arena_row));
	layout.bytes = layout.names + arena_round_up(layout.name_capacity);
	return layout;
}

/*
 * Returns row * ARENA_ROW_BUCKETS + bucket, from the index of the top bit and the three bits below.
 */
static inline uint64_t arena_bucket(uint64_t cycles)
{
	uint64_t value = cycles + ARENA_ROW_BUCKETS;
	uint64_t row = 60 - (uint64_t)__builtin_clzll(value);

	return row * ARENA_ROW_BUCKETS + (value >> row) - ARENA_ROW_BUCKETS;
}

/* The shortest call that falls in a bucket. */
static inline uint64_t arena_bucket_floor(uint64_t bucket)
{
	return ((ARENA_ROW_BUCKETS + bucket % ARENA_ROW_BUCKETS) << (bucket / ARENA_ROW_BUCKETS)) -
	       ARENA_ROW_BUCKETS;
}

static inline bool arena_before_deadline(uint64_t now, uint64_t deadline)
{
	return deadline > now && deadline - now < ARENA_DEADLINE_CYCLES_MAX;
}

#endif
