/* SPDX-License-Identifier: MIT */
/*
 * Makes and frees the parts that a session is built from: its context, its engine and its causes.
 */
#ifndef SPANBPF_COLLECT_SESSION_PARTS_H
#define SPANBPF_COLLECT_SESSION_PARTS_H

#include "collect/causes/causes.h"

struct session_parts {
	struct session_context context;
	struct engine *engine;
	struct causes *causes; /* NULL if the context has no watcher */
};

/* Loads any BPF, and calibrates. Call the release even on failure. */
int session_parts_start(struct session_parts *parts, const struct engine_type *type,
			const struct session_options *options, struct error *error);
/* Waits until the kernel has removed every uprobe. */
void session_parts_release(struct session_parts *parts);

#endif
