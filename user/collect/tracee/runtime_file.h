/* SPDX-License-Identifier: MIT */
/*
 * The executable or library that holds a program's runtime, and where its probes are in that file.
 */
#ifndef SPANBPF_COLLECT_TRACEE_RUNTIME_FILE_H
#define SPANBPF_COLLECT_TRACEE_RUNTIME_FILE_H

#include "code/helper/protocol.h"
#include "os/process_mappings.h"

struct runtime_file {
	int descriptor;
	struct probe_offsets offsets;
};

/* Remembers the offsets of each file, so that many workers of one program need only one helper. */
struct probe_cache;

struct probe_cache *probe_cache_new(struct error *error);
void probe_cache_free(struct probe_cache *cache);

/*
 * A program may have several copies of the runtime. The one in use is the one whose semaphores the
 * arena names. Returns 1 if its file is now open, 0 if no mapping has that address, or -1.
 */
int runtime_file_open(struct runtime_file *file, const struct process_handle *process,
		      const struct mapping_list *mappings, uint64_t semaphores_address,
		      struct probe_cache *cache, struct error *error);
void runtime_file_close(struct runtime_file *file);

/* Fills the error with the reason why a process has no arena, and returns -1. */
int runtime_file_explain_absence(const struct process_id *id, struct error *error);

#endif
