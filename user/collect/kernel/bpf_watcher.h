/* SPDX-License-Identifier: MIT */
/* The watcher that uses BPF: its maps, and its ring of events. */
#ifndef SPANBPF_COLLECT_KERNEL_BPF_WATCHER_H
#define SPANBPF_COLLECT_KERNEL_BPF_WATCHER_H

#include "collect/kernel/probe_links.h"
#include "collect/kernel/watch_programs.h"

/* What the kernel refuses is left out of the watcher's `watches`, with a warning. */
struct watcher *bpf_watcher_new(const struct watcher_request *request, struct warnings *warnings,
				struct error *error);

/* These are for an engine, and take only a watcher of this kind. */

/* Returns NULL if that program is not loaded. */
struct bpf_program *watcher_program(const struct watcher *watcher, const char *name);
void watcher_set_probe(const struct watcher *watcher, struct probe_programs *programs,
		       enum probe probe, const char *name);
int watcher_map(const struct watcher *watcher, const char *name);
struct watch_globals *watcher_globals(const struct watcher *watcher);

#endif
