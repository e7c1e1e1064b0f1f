/* SPDX-License-Identifier: MIT */
/*
 * Loads and attaches the BPF programs that see the events of the whole machine. They share their
 * maps, so they are all in one BPF object, and each option turns on a group of them.
 */
#ifndef SPANBPF_COLLECT_KERNEL_WATCH_PROGRAMS_H
#define SPANBPF_COLLECT_KERNEL_WATCH_PROGRAMS_H

#include "base/error.h"
#include "collect/events/watcher.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bpf_object;

/*
 * The programs of an engine that keeps its spans in the kernel. In the BPF source, their section
 * names start with "?" and their maps have one entry, so that they cost nothing unless they are
 * used.
 */
struct engine_programs {
	const char *option; /* names them in a message */
	/* Turns the programs on and sizes the maps, before the object is loaded. */
	void (*configure)(struct bpf_object *object);
};

struct watch_programs {
	/* The caller sets the first three fields. */
	uint64_t sample_nanos;		      /* for WATCH_STACKS */
	bool kernel_stacks;		      /* the same */
	const struct engine_programs *engine; /* for WATCH_ENGINE */

	struct watch_bpf *skeleton;
	void **links;		    /* of struct bpf_link */
	struct bpf_link *task_link; /* the one of the iterator over tasks, or NULL */
	size_t link_count, link_capacity;
	unsigned int watches; /* those that this kernel has accepted */
	unsigned int metrics; /* the columns that they can fill */
};

/* A group that the kernel refuses is left out, with a warning. Release it even after a failure. */
int watch_programs_start(struct watch_programs *programs, unsigned int watches,
			 struct warnings *warnings, struct error *error);
void watch_programs_release(struct watch_programs *programs);

#endif
