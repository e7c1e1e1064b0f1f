/* SPDX-License-Identifier: MIT */
/* Checks that this machine has what collecting needs. */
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
	/*
	 * Returns 0, 1 if only some features will work, or -1. Puts any cause and remedy in
	 * `finding`.
	 */
	int (*run)(struct error *finding);
};

extern const struct machine_check machine_checks[];
extern const size_t machine_check_count;

/* Runs the checks, and fails with the finding of the first one that fails. */
int machine_is_ready(struct error *error);
/* Whether the loader may look into other users' processes. */
bool machine_may_open_others(void);
/* Whether Yama lets it read and write the memory of its user's processes that it has not started.
 */
bool machine_may_write_to_own(void);
/* Returns the cause and the remedy of a BPF load that failed with that errno. It may use `room`. */
const char *machine_explain_refusal(int number, struct error *room);

#endif
