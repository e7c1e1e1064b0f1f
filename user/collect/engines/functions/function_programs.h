/* SPDX-License-Identifier: MIT */
/* The BPF programs and maps of --func and --usdt, which are in bpf/watch/probes/. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PROGRAMS_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PROGRAMS_H

#include "collect/kernel/bpf_watcher.h"
#include "collect/kernel/probe_links.h"
#include "collect/kernel/uprobes.h"

extern const struct engine_programs function_programs;

/* The programs for the probes of a runtime. */
struct probe_programs function_programs_for_runtime(const struct watcher *watcher);
/* Where uprobes in `file` are to go, and which programs they run. */
struct uprobe_target function_programs_target(const struct watcher *watcher, pid_t pid, pid_t tid,
					      int file);

#endif
