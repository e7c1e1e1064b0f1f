/* SPDX-License-Identifier: MIT */
/* Plans the patches for a module that was built with padding, and says why a function has none. */
#ifndef SPANBPF_CODE_PATCHES_PADDING_PLAN_H
#define SPANBPF_CODE_PATCHES_PADDING_PLAN_H

#include "code/patches/padding.h"
#include "code/probes/function_search.h"

struct padded_function {
	const struct symbol *symbol;
	struct padding_patch patch;
	const char *refusal; /* why it has no patch, or NULL */
};

/* Start with the first three members set and the rest zero. */
struct padding_plan {
	struct modules *modules;
	struct module *module;
	uint64_t detour; /* its address in the process; 0 if the plan is only to be shown */
	struct padded_function *functions;
	size_t count, capacity;
	/* Unless its address is 0, this code must be put there before any patch. */
	uint64_t relay_address;
	uint8_t relay[PADDING_RELAY_BYTES];
};

/* Sets `matched[pattern]` for each pattern that matches in the module. */
int padding_plan_make(struct padding_plan *plan, const struct probe_choice *choice, bool *matched,
		      struct error *error);
void padding_plan_release(struct padding_plan *plan);

#endif
