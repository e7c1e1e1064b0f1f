/* SPDX-License-Identifier: MIT */
/*
 * The amounts that BPF charges to the span that a thread is in. The kernel does not know paths. It
 * knows a span address, which is the address of the open span's node. For a thread that has passed
 * no site since the attach, it is the address of the first free frame. The loader knows which path
 * each span address stands for.
 */
#ifndef SPANBPF_CHARGES_H
#define SPANBPF_CHARGES_H

#include <spanbpf/functions.h>

/* To --why, a call is slow if it takes this long, and so many times its path's median. The minimum
 * keeps the cost of recording a call to about 1% of it. */
#define UNUSUAL_NANOS_MIN 200000
#define UNUSUAL_TIMES_MEDIAN 4

/* The span address of every thread in a program that has no runtime. */
#define SPAN_ADDRESS_NONE 1

#define CHARGE_KEYS_MAX 262144
#define CHARGE_THREADS_MAX 65536
#define CHARGE_PROCESSES_MAX 32768
/* The watched processes are counted by PID modulo this, so that other processes' events cost one
 * load. */
#define CHARGE_FILTER_SIZE 4096

/* Sizes and offsets in struct spanbpf_frame and struct arena_node. */
#define FRAME_BYTES 32
#define FRAME_MARK_OFFSET 8
#define FRAME_NODE_OFFSET 24
#define NODE_START_OFFSET 8
#define NODE_ID_OFFSET 328

/* What a thread can do in the kernel besides a system call. These are used as a call's code is. */
enum kernel_work {
	KERNEL_MINOR_FAULT = 0xff00,
	KERNEL_MAJOR_FAULT,
	KERNEL_RECLAIM, /* it frees memory, or waits until some is free */
};

enum charge {
	CHARGE_BLOCKED_NANOS,
	CHARGE_RUN_QUEUE_NANOS,
	CHARGE_VOLUNTARY_SWITCHES,
	CHARGE_INVOLUNTARY_SWITCHES,
	CHARGE_MINOR_FAULTS,
	CHARGE_MAJOR_FAULTS,
	CHARGE_CYCLES,
	CHARGE_INSTRUCTIONS,
	CHARGE_CACHE_MISSES,
	CHARGE_BRANCH_MISSES,
	CHARGE_CPU_CLOCK_NANOS,
	CHARGE_KINDS
};

struct charge_key {
	uint64_t address; /* 0: none */
	uint32_t pid;
	uint16_t syscall; /* for a system call's leaf, its number plus 1; else 0 */
	uint16_t bucket;  /* of durations, in the map of system calls; else 0 */
};

struct charges {
	uint64_t amounts[CHARGE_KINDS];
	uint64_t settled_nanos; /* absences that began before this are in the amounts */
};

/* Calls whose durations are within an eighth of each other. */
struct bucket_totals {
	uint64_t calls, nanos;
	uint64_t settled_nanos; /* calls that began before this are in the totals */
};

/*
 * A child can inherit its parent's entry, and is then an heir. It has the same code and arenas at
 * the same addresses, so its amounts and events go under the PID of the entry's owner.
 */
struct watched_process {
	/* Of the runtime's thread-local words, from a thread pointer; 0 if there is no runtime. */
	uint64_t top_offset, long_calls_offset;
	uint32_t owner;
	uint32_t passes_to_children;
	uint64_t
		heirs_owner; /* unless 0, its children get this owner, whose uprobes they inherit */
	uint64_t forked_nanos; /* for an heir */
	uint64_t family;       /* tells its threads' ids from those of another PID namespace */
};

/* Times are on CLOCK_MONOTONIC. A thread's span address cannot change while it is in the kernel. */
struct watched_thread {
	struct charge_key key; /* where it left its CPU, or began its system call */
	struct watched_process process;
	uint64_t absent_since;	/* 0 while it is on a CPU */
	uint64_t woken_at;	/* 0 unless this absence began blocked, and that is over */
	uint64_t syscall_since; /* 0 outside a system call, or if those are not watched */
	uint64_t futex;		/* the address that it is blocked on, or 0 */
	uint64_t long_calls_sent;
	uint16_t blocked;      /* whether this absence began blocked, or on a run queue */
	uint16_t woke_early;   /* it was woken before it had quite left its CPU */
	uint32_t syscall;      /* the system call's number plus 1, or 0 */
	uint64_t cpu_nanos;    /* the scheduler's count, when it last left a CPU; 0 if not known */
	uint32_t is_throttled; /* its cgroup had used up its quota when it became ready to run */
	uint32_t kernel_work;  /* enum kernel_work, if it blocked in that; or 0 */
	uint32_t minor_faults, major_faults; /* the kernel's counts at its last sample */
};

/* The programs' global variables, which the loader maps. */
struct watch_globals {
	uint32_t filter[CHARGE_FILTER_SIZE];
	uint32_t syscalls_are_leaves, syscalls_are_events;
	uint32_t per_thread;
	uint64_t long_call_nanos; /* 0 without --sched */
	uint64_t sample_nanos;
	/* For the spans that BPF keeps: the lowest time of --slow, and the least of --why. 0 for
	 * none. */
	uint64_t slow_nanos, unusual_nanos;
	uint64_t recursive_pairs; /* those that have been seen to recur, as bits */
	uint64_t generation;	  /* grows when the probes are put in afresh */
	uint64_t nanos_per_mebicycle;
	uint64_t function_nodes __attribute__((aligned(64))); /* claimed, apart from the root */
	uint64_t function_losses[FUNCTION_LOSS_KINDS];
	uint32_t made_names[COUNTED_RULES];
	uint64_t probed_cpu_nanos __attribute__((aligned(64))); /* of the threads that hit probes */
	uint64_t lost_events __attribute__((aligned(64)));
	uint64_t lost_slow_calls;
	uint64_t ring_bytes; /* sent so far, roughly */
};

/* Fixed before the programs are loaded, so that the verifier drops what is not used. */
struct watch_settings {
	uint32_t kernel_keeps_spans, stacks;
	uint64_t pid_namespace; /* the loader's, by its inode; 0 for the host's */
	uint64_t kernel_stacks;
};

#endif
