/* SPDX-License-Identifier: MIT */
/* Attaches BPF programs to the runtime's USDT probes, in one process. */
#ifndef SPANBPF_COLLECT_KERNEL_PROBE_LINKS_H
#define SPANBPF_COLLECT_KERNEL_PROBE_LINKS_H

#include "base/error.h"
#include "code/helper/protocol.h"

#include <sys/types.h>

struct bpf_link;
struct bpf_program;

/* The program for each probe, or NULL for a probe that is to stay off. */
struct probe_programs {
	struct bpf_program *on[PROBE_KINDS];
};

/*
 * `file` holds the runtime, and `tid` is a live thread of the process. The links last only as long
 * as that thread. The caller owns them, even on failure.
 */
int probe_links_attach(const struct probe_programs *programs, pid_t tid, int file,
		       const struct probe_offsets *offsets, struct bpf_link *links[PROBE_KINDS],
		       struct error *error);

#endif
