/* SPDX-License-Identifier: MIT */
/* Plans the patches of one module, and says why each function that has none is left alone. */
#ifndef SPANBPF_CODE_PATCHES_PATCH_PLAN_H
#define SPANBPF_CODE_PATCHES_PATCH_PLAN_H

#include "base/key_table.h"
#include "code/probes/function_search.h"

#include <spanbpf/patches.h>

struct planned_patch {
	const struct symbol *symbol;
	struct patch patch;
	bool has_patch;
	bool is_chosen; /* by --func; the others only keep the program's own tricks working */
	bool jumps_indirectly;
	const char *refusal; /* why it is no span, or NULL */
};

/* Start with the first three members set and the rest zero. */
struct patch_plan {
	struct modules *modules;
	struct module *module;
	bool may_be_running; /* another thread may be in the middle of an entry */
	struct address_range generated[GENERATED_RANGES_MAX];
	KEYED_ARRAY(struct planned_patch) functions; /* by address */
	/* The instructions that start under a jump, with their function's index plus 1. */
	struct key_table covered;
	/* A bit for each of those, by the low bits of its address. */
	uint8_t *covered_filter;
};

/* Sets `matched[pattern]` for each pattern that matches in the module. */
int patch_plan_make(struct patch_plan *plan, const struct probe_choice *choice, bool *matched,
		    struct error *error);
void patch_plan_release(struct patch_plan *plan);

#endif
