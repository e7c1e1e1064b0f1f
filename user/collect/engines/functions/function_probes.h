/* SPDX-License-Identifier: MIT */
/* --func: one program's uprobes, and what each means to BPF. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PROBES_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PROBES_H

#include "base/key_table.h"
#include "code/modules.h"
#include "collect/kernel/uprobes.h"

#include <spanbpf/functions.h>

struct collector;
struct watcher;

/* All zeros is a new one. */
struct function_probes {
	struct uprobes uprobes;
	pid_t tid;				 /* that they were put in through */
	KEYED_ARRAY(struct placed_probe) placed; /* by address */
	uint64_t *asked;			 /* return addresses that wait for a probe */
	size_t asked_count, asked_capacity;
	int64_t next_answer_nanos;
	size_t functions;
};

/* Probes the modules that are new. Returns how many functions that adds, or -1. */
int function_probes_update(struct function_probes *probes, struct modules *modules,
			   const struct process_handle *process, struct collector *collector,
			   struct error *error);

int function_probes_ask(struct function_probes *probes, uint64_t return_address,
			struct error *error);
/* Probes those that wait, less often the more there have been: each batch delays the detach. */
int function_probes_answer(struct function_probes *probes, struct modules *modules,
			   const struct process_handle *process, const struct watcher *watcher,
			   struct error *error);

/* Takes them all out. An update then starts afresh. */
void function_probes_release(struct function_probes *probes, struct modules *modules, pid_t pid,
			     const struct watcher *watcher);

struct uprobe_target function_probes_target(const struct watcher *watcher, pid_t pid, pid_t tid,
					    int file);

/* function_costs.c: measures a trap that is emulated, and one that is stepped, on the loader's own
 * code. */
int function_probes_calibrate(const struct watcher *watcher, double trap_nanos[2],
			      struct error *error);

#endif
