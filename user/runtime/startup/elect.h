/* SPDX-License-Identifier: MIT */
/* Chooses the one copy of the runtime that does the work for a process. */
#ifndef SPANBPF_RUNTIME_STARTUP_ELECT_H
#define SPANBPF_RUNTIME_STARTUP_ELECT_H

#include "runtime/state/process.h"

/* What the other copies call. The tables stay in place for as long as the process runs. */
struct runtime_copy {
	const struct entry_points *entry_points;
	const struct fiber_entry_points *fiber_entry_points;
	const struct self_link *self_link;
	bool is_embedded; /* the loader's own copy, which never hands its work to another */
};

/* Returns true, with spanbpf_runtime.elected set, if another copy already does the work. */
bool spanbpf_find_elected(void);
void spanbpf_become_elected(const struct runtime_copy *copy);

#endif
