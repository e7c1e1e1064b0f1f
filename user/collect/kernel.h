/* SPDX-License-Identifier: MIT */
/* The BPF programs and their maps. */
#ifndef SPANBPF_COLLECT_KERNEL_H
#define SPANBPF_COLLECT_KERNEL_H

#include "code/elf_file.h"
#include "collect/tally.h"

#include <sys/types.h>

struct bpf_link;
struct bpf_program;
struct kernel;

struct kernel_reading {
	const struct kernel_count *counts; /* summed over CPUs; good until the next read */
	size_t count;
	uint64_t all_calls;
	uint64_t losses[KERNEL_LOSS_KINDS]; /* cumulative */
};

struct kernel *kernel_new(bool every_event, struct error *error);
void kernel_free(struct kernel *kernel);
/* For a probe that the ledger does not use. The program stays its owner's. */
void kernel_use_program(struct kernel *kernel, enum probe probe, struct bpf_program *program);

/*
 * Puts the programs on the probes in `file`, in the process of thread `tid` alone. The caller
 * owns the links, even on failure; those of probes that are not used are NULL.
 */
int kernel_attach(struct kernel *kernel, pid_t tid, int file, const struct probe_places *places,
		  struct bpf_link *links[PROBE_KINDS], struct error *error);

int kernel_read(struct kernel *kernel, struct kernel_reading *reading, struct error *error);

#endif
