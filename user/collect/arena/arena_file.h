/* SPDX-License-Identifier: MIT */
/*
 * Opens and checks the arena of a process whose runtime is of version 1 or 2.
 *
 * Several loaders can share an arena. Each holds a shared lock on it while it is attached. A loader
 * that can take the lock exclusively is alone, and may change settings that would upset the others'
 * numbers.
 */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_FILE_H
#define SPANBPF_COLLECT_ARENA_ARENA_FILE_H

#include "collect/arena/capture.h"
#include "os/process_mappings.h"

#include <spanbpf/clock.h>

struct arena_file {
	int descriptor;
	uint64_t address; /* in the process */
	struct arena_view view;
	struct arena_control *control;
	/* Copied from the header, and checked. */
	enum span_clock clock;
	uint32_t flags;
	uint64_t semaphores_address, top_offset, long_calls_offset;
};

/* Returns 1 if the mapping starts an arena, which is now open; 0 if it does not; or -1. */
int arena_file_open(struct arena_file *arena, const struct process_handle *process,
		    const struct mapping *mapping, struct error *error);
void arena_file_close(struct arena_file *arena);

void arena_file_update_residency(struct arena_file *arena);
uint64_t arena_file_exit_cycles(const struct arena_file *arena);

/* Returns the address of a node in the process, or 0 if the index is out of range. */
uint64_t arena_file_node_address(const struct arena_file *arena, uint64_t node);
/* Finds a node's index from its address. Returns false if no node is there. */
bool arena_file_node_at(const struct arena_file *arena, uint64_t address, size_t *node);

bool arena_file_try_alone(struct arena_file *arena);
/* Takes the shared lock. The wait is bounded, because the application could hold the lock. */
void arena_file_share(struct arena_file *arena);

/* Takes a second lock, which a loader holds for as long as it wants every call timed. */
void arena_file_want_exact(struct arena_file *arena);
bool arena_file_other_wants_exact(const struct arena_file *arena);

/* Release: the runtime acquires window_cycles before the settings that it brings into force. */
#define CONTROL_SET(arena, setting, value) \
	__atomic_store_n(&(arena)->control->setting, value, __ATOMIC_RELEASE)

#endif
