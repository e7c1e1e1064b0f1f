/* SPDX-License-Identifier: MIT */
/* The causes that have to do with memory. Each can take time both on a CPU and off it. */
#ifndef SPANBPF_EXPLAIN_TAIL_MEMORY_H
#define SPANBPF_EXPLAIN_TAIL_MEMORY_H

struct memory_cause {
	const char *work; /* what stands for it in place of a system call */
	const char *kind, *words;
};

#define MEMORY_CAUSES 3

extern const struct memory_cause memory_causes[MEMORY_CAUSES];

/* Returns NULL for a real system call, or for "". */
const struct memory_cause *memory_cause_of(const char *syscall);

#endif
