/* SPDX-License-Identifier: MIT */
/* Copies names out of an arena. Each is copied before it is checked, so that it cannot change. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_NAMES_H
#define SPANBPF_COLLECT_ARENA_ARENA_NAMES_H

#include "collect/arena/capture.h"
#include "collect/counters/accumulator.h"

struct copied_name {
	struct runtime_name name; /* it points into the rest */
	struct source site;
	union {
		char text[NAME_BYTES_MAX + 2];
		uint64_t addresses[NAME_STACK_FRAMES_MAX];
	};
	char file[NAME_BYTES_MAX + 1];
};

/* Returns false unless the offset leads to the well-formed name of a node. */
bool arena_name_copy(const struct arena_view *view, uint32_t offset, struct copied_name *copy);

#endif
