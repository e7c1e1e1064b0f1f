/* SPDX-License-Identifier: MIT */
/* What BPF tells the loader in order, through a ring: the history of each watched thread. */
#ifndef SPANBPF_EVENTS_H
#define SPANBPF_EVENTS_H

#include <spanbpf/trail.h>

#define EVENT_RING_BYTES (8U << 20)
#define WAKER_FRAMES 4
#define COMMAND_BYTES 16

enum event_kind {
	EVENT_BLOCKED,
	EVENT_WOKEN,		  /* blocked, until a watched thread woke it: struct wake_event */
	EVENT_WOKEN_FROM_OUTSIDE, /* the same, by a process that is not watched */
	EVENT_RUN_QUEUE,
	EVENT_CPU_TAKEN, /* on a run queue; the "waker" is the thread that had the CPU last */
	EVENT_THROTTLED, /* on a run queue, held by a quota: struct throttle_event */
	EVENT_SYSCALL,
	EVENT_LONG_CALL,	 /* in cycles, unless its span address is a function's */
	EVENT_LONG_CALL_WITH_ID, /* struct long_call_event */
	EVENT_SLOW_CALL,	 /* struct slow_event */
	EVENT_EXIT,
	EVENT_SAMPLE,	      /* struct stack_event: on a CPU */
	EVENT_BLOCKED_STACK,  /* the same, from start to end */
	EVENT_RETURN_ADDRESS, /* `address` is a return address that needs a probe */
};

/* Ids are the loader's, and an heir's `pid` is that of its owner. Times are CLOCK_MONOTONIC. */
struct event {
	uint32_t kind;
	uint32_t pid, tid;
	uint32_t syscall; /* the system call's number plus 1, or 0 */
	uint64_t address; /* the span address */
	uint64_t start, end;
};

struct wake_event {
	struct event event;
	uint64_t futex;
	uint64_t turn_nanos;	       /* for EVENT_CPU_TAKEN, how long the waker had had the CPU */
	uint32_t waker_pid, waker_tid; /* the PID is 0 unless the waker is watched */
	uint32_t waker_own_pid;
	char waker_command[COMMAND_BYTES]; /* a watched thread's name, or an outsider's command */
	uint64_t id,
		id_start; /* the waker's SPANBPF_ID, and the start of the span that has it, or 0 */
	/* The waker's open spans, from the innermost. An idle thread has one, with no start. */
	struct waker_frame {
		uint64_t address, start; /* in cycles, unless the address is a function's */
	} frames[WAKER_FRAMES];
};

struct long_call_event {
	struct event event;
	uint64_t id;
};

struct throttle_event {
	struct event event;
	uint64_t quota_nanos, period_nanos;
};

#define STACK_BYTES_MAX 32768
#define STACK_REGISTER_WORDS 33
#define STACK_RED_ZONE_BYTES 128
#define STACK_KERNEL_FRAMES_MAX 127
#define STACK_KERNEL_OFFSET(bytes) (((bytes) + 7) / 8 * 8)
/* As `in_kernel`: the loader made this copy, of a sleeping thread, with only two registers. */
#define STACK_IS_SEED 0xffff

/* A thread's stack in user space, up to the scope of its innermost span. */
struct stack_event {
	struct event event;
	uint64_t registers[STACK_REGISTER_WORDS]; /* the start of the kernel's struct pt_regs */
	/* On x86-64, a function that calls none may use this much below its stack pointer. Zeros if
	 * it was not copied. */
	unsigned char red_zone[STACK_RED_ZONE_BYTES];
	uint32_t bytes;
	uint8_t is_cut;	       /* the stack was longer than the copy */
	uint8_t kernel_frames; /* their addresses, from the innermost, follow the copy */
	uint16_t in_kernel;    /* for a sample: a system call's code, an enum kernel_work, or 0 */
	unsigned char stack[STACK_BYTES_MAX + 4096]; /* the verifier needs room for a page more */
};

struct slow_event {
	struct event event;
	struct slow_report report;
	uint32_t count;
	uint32_t own_pid; /* even for an heir */
	struct trail_call inside[];
};

#endif
