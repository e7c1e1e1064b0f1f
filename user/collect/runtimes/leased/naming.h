/* SPDX-License-Identifier: MIT */
/* Finds the names of a family's processes, threads and functions. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_NAMING_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_NAMING_H

#include "collect/runtimes/leased/family_state.h"

struct invitee *family_find_invitee(const struct leased_family *family, uint64_t process_id);

/* The context of a namer. `pid` is that of the process whose arena or stack is being read. */
struct function_naming {
	struct leased_family *family;
	pid_t pid;
};

struct function_namer family_namer(struct function_naming *naming);
/* For --per-thread: returns the outermost path of a thread, or 0 on failure. */
uint32_t family_thread_path(struct leased_family *family, uint64_t process_id, uint32_t tid,
			    struct error *error);

#endif
