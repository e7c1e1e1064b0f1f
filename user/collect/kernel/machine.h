/* SPDX-License-Identifier: MIT */
/* What collecting needs of this machine. */
#ifndef SPANBPF_COLLECT_KERNEL_MACHINE_H
#define SPANBPF_COLLECT_KERNEL_MACHINE_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define MACHINE_BPF_REMEDY \
	"allow bpf and perf_event_open in any seccomp filter or security module (SPANBPF_DEBUG=1 shows libbpf's log)"

/* Call this before loading BPF. It keeps libbpf from printing, unless SPANBPF_DEBUG is set. */
void machine_quieten_libbpf(void);

struct machine_check {
	const char *name;
	/* 0; 1 if only some things will work; or -1. Fills `finding`, with any cause and remedy. */
	int (*run)(struct error *finding);
};

extern const struct machine_check machine_checks[];
extern const size_t machine_check_count;

/* Fails with the first check that does. */
int machine_is_ready(struct error *error);
/* Why a BPF program was refused with that errno, and the remedy. The text may be in `room`. */
const char *machine_explain_refusal(int number, struct error *room);
/* The descriptor of a uprobe's program that does nothing of use; or -1, with errno. */
int machine_load_trial(bool reads_kernel, int attach_type);

#endif
