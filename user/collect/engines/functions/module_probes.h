/* SPDX-License-Identifier: MIT */
/* The uprobes of --func and --usdt in one module of one process, and the entries that explain them
 * to BPF. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_MODULE_PROBES_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_MODULE_PROBES_H

#include "code/files/modules.h"
#include "code/probes/plan.h"
#include "collect/kernel/bpf_watcher.h"
#include "collect/kernel/uprobes.h"

struct module_probes {
	struct module_identity identity;
	uint64_t start, end;
	struct uprobes uprobes;
	KEYED_ARRAY(struct planned_probe) entries; /* by address in the process */
};

void module_probes_init(struct module_probes *probes, const struct module *module);
/* Where the probes go. */
struct probed_process {
	const struct process_handle *handle;
	const struct watcher *watcher;
	bool is_inherited; /* its later children get them too */
};

/* Adds the probes of a plan. Returns how many of them the kernel refused, or -1. */
int module_probes_install(struct module_probes *probes, const struct plan *plan,
			  const struct module *module, struct probed_process process,
			  struct error *error);
/* The same, with the probes that another process has in that file at the same address. */
int module_probes_copy(struct module_probes *probes, const struct module_probes *model,
		       const struct module *model_module, struct probed_process process,
		       struct error *error);
/* Removes the entries from BPF's map, and hands the uprobes over to `doomed`. */
void module_probes_release(struct module_probes *probes, pid_t pid, const struct watcher *watcher,
			   struct uprobes *doomed);

#endif
