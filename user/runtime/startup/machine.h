/* SPDX-License-Identifier: MIT */
/* What the runtime asks the kernel and its environment at start-up, while it still can. */
#ifndef SPANBPF_RUNTIME_STARTUP_MACHINE_H
#define SPANBPF_RUNTIME_STARTUP_MACHINE_H

#include "runtime/state/process.h"

enum span_clock spanbpf_choose_clock(void);
bool spanbpf_overcommit_is_strict(void);
bool spanbpf_may_keep_descriptors(void);
enum opening spanbpf_choose_opening(void);
bool spanbpf_has_address_sanitizer(void);

enum children {
	CHILDREN_TOGETHER, /* they take slots in a pool that they share */
	CHILDREN_APART,	   /* each founds a family of its own */
	CHILDREN_OFF
};

enum children spanbpf_choose_children(void);

#endif
