/* SPDX-License-Identifier: MIT */
/* The BPF programs and their maps. */
#ifndef SPANBPF_COLLECT_KERNEL_LEDGER_PROGRAMS_H
#define SPANBPF_COLLECT_KERNEL_LEDGER_PROGRAMS_H

#include "code/elf_file.h"
#include "collect/counters/accumulator.h"

#include <sys/types.h>

struct bpf_link;
struct bpf_program;
struct ledger_programs;

struct ledger_reading {
	const struct kernel_count *counts; /* summed over CPUs; good until the next read */
	size_t count;
	uint64_t all_calls;
	uint64_t losses[KERNEL_LOSS_KINDS]; /* cumulative */
};

struct ledger_programs *ledger_programs_new(bool every_event, struct error *error);
void ledger_programs_free(struct ledger_programs *ledger);
/* For a probe that the ledger does not use. The program stays its owner's. */
void ledger_programs_use_program(struct ledger_programs *ledger, enum probe probe,
				 struct bpf_program *program);

/*
 * Puts the programs on the probes in `file`, in the process of thread `tid` alone. The caller
 * owns the links, even on failure; those of probes that are not used are NULL.
 */
int ledger_programs_attach(struct ledger_programs *ledger, pid_t tid, int file,
			   const struct probe_offsets *offsets, struct bpf_link *links[PROBE_KINDS],
			   struct error *error);

int ledger_programs_read(struct ledger_programs *ledger, struct ledger_reading *reading,
			 struct error *error);

#endif
