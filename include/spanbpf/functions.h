/* SPDX-License-Identifier: MIT */
/*
 * --func and --usdt: BPF keeps the whole tree and times it, from uprobes on functions' entries and
 * returns, on USDT probes, and on the runtime's enter and leave probes. Times are CLOCK_MONOTONIC.
 */
#ifndef SPANBPF_FUNCTIONS_H
#define SPANBPF_FUNCTIONS_H

#include <spanbpf/probe_names.h>

#define FUNCTION_NODES_MAX 131072
#define FUNCTION_THREADS_MAX 16384
#define FUNCTION_PROBES_MAX 262144
#define FUNCTION_BUCKETS_MAX 524288

/* A span address with this bit holds the index of a node in this tree. */
#define SPAN_ADDRESS_IN_KERNEL (1ULL << 63)

enum function_role {
	ROLE_ENTRY = 1 << 0,
	ROLE_RETURN = 1 << 1,
	ROLE_RESUME = 1 << 2, /* where a call returns to */
	ROLE_THROW = 1 << 3,
	ROLE_CATCH = 1 << 4,
	/* Facts about an entry. */
	ENTRY_MAY_JUMP_OUT = 1 << 5,
	ENTRY_IS_IN_LOOP = 1 << 6,
	ENTRY_ENDS_IN_CALLER = 1 << 7, /* its returns have no probes */
	/* A fact about the instruction. */
	PROBE_IS_STEPPED = 1 << 8, /* the kernel cannot emulate it, which takes a second trap */
	/* Facts about a return address, which need not be a probe itself. */
	RETURN_IS_ASKED_FOR = 1 << 9,
	RETURN_IS_SEEN = 1 << 10,
	RETURN_IS_LEARNED = 1 << 11, /* its probe came later, and so no heir has it */
	ROLE_JUMP_OUT = 1 << 12,     /* a tail call to code that has no probes */
	ROLE_PAIR = 1 << 13,	     /* a USDT probe */
};

struct function_probe_key {
	uint64_t address, pid;
};

#define PROBE_STARTS_MAX 2

struct function_probe {
	uint32_t name;
	uint32_t roles;
	uint64_t stack_offset; /* by which the stack pointer has fallen since the true entry */
	/* The pairs that it ends, as bits; and those whose first end it is. */
	uint64_t ends, usual_ends;
	/* Each is an index plus 1, or 0: for the name of a function, and for the pairs that it
	 * starts. */
	uint32_t entry_recipe, start_recipes[PROBE_STARTS_MAX], unused;
};

/* A node's name is a function's number, a span's path key, or one of these. */
#define FUNCTION_NAME_UNREADABLE (1ULL << 59)
#define FUNCTION_NAME_MADE (1ULL << 60) /* combined with a hash of a struct made_name */
#define FUNCTION_NAME_OTHER (1ULL << 61)
#define FUNCTION_NAME_THREAD (1ULL << 62) /* combined with the thread's id */
#define FUNCTION_NAME_CALIBRATION 0xffffffffU

#define FUNCTION_OPEN_BITS 16

/* Node 0 is the root. All threads share the rest. */
struct function_node {
	/*
	 * Nanoseconds, shifted above a count of open calls. An entry subtracts the clock and a
	 * return adds it, so the reader adds its own reading for each open call.
	 */
	uint64_t time;
	uint64_t name;		       /* stored last; 0 until the node is ready */
	uint64_t traps[2];	       /* traps while it was innermost: emulated, and stepped */
	uint64_t max_nanos, max_start; /* the loader zeroes the first */
	uint64_t open_since; /* 0 if two calls have overlapped since the first of them began */
	uint32_t max_tid, open_tid;
	uint32_t parent;
	uint32_t died; /* calls that were open when their program ended */
	uint64_t unbinned_calls;
	uint64_t median_nanos; /* a running estimate, for --why */
	uint32_t early_calls;  /* counted until that estimate has settled */
	uint32_t source;       /* the number of its function or pair, or 0 for a marked span */
};

enum function_loss {
	FUNCTION_LOSS_PATHS,
	FUNCTION_LOSS_DEPTH,
	FUNCTION_LOSS_THREADS,
	FUNCTION_LOSS_UNBALANCED,
	FUNCTION_LOSS_TAIL_CALLS,
	FUNCTION_LOSS_NAMES,
	FUNCTION_LOSS_UNREADABLE,
	FUNCTION_LOSS_UNOPENED,
	FUNCTION_LOSS_KINDS
};

#endif
