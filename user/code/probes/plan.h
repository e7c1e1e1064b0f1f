/* SPDX-License-Identifier: MIT */
/*
 * Plans where to put uprobes in one file, so as to see functions begin and end. A uretprobe changes
 * return addresses, which breaks C++ exceptions. So the probes go on each `ret`, or on the
 * instructions that the function returns to. Addresses are those of the file.
 */
#ifndef SPANBPF_CODE_PLAN_H
#define SPANBPF_CODE_PLAN_H

#include "base/key_table.h"
#include "code/files/symbols.h"

#include <spanbpf/functions.h>

struct planned_probe {
	uint64_t address;
	uint64_t semaphore_offset; /* in the file, or 0 */
	struct function_probe probe;
};

#define ROLES_PROBED                                                                        \
	(ROLE_ENTRY | ROLE_RETURN | ROLE_RESUME | ROLE_THROW | ROLE_CATCH | ROLE_JUMP_OUT | \
	 ROLE_PAIR)

/* One instruction can have several roles. */
static inline void function_probe_join(struct function_probe *into,
				       const struct function_probe *from)
{
	into->roles |= from->roles;
	into->name = from->name ? from->name : into->name;
	into->stack_offset = from->stack_offset ? from->stack_offset : into->stack_offset;
	into->entry_recipe = from->entry_recipe ? from->entry_recipe : into->entry_recipe;
	into->ends |= from->ends;
	into->usual_ends |= from->usual_ends;
	for (int start = 0, free_start = 0; start < PROBE_STARTS_MAX && from->start_recipes[start];
	     start++) {
		while (free_start < PROBE_STARTS_MAX && into->start_recipes[free_start])
			free_start++;
		if (free_start < PROBE_STARTS_MAX)
			into->start_recipes[free_start] = from->start_recipes[start];
	}
}

/* Start with the first two members set and the rest zero. */
struct plan {
	const struct code_file *file;
	const struct symbols *symbols;
	KEYED_ARRAY(struct planned_probe) probes;	/* by address */
	KEYED_ARRAY(struct planned_function) functions; /* by address */
};

/*
 * Plans a probe on the function's entry. Call it in order of address. Returns 1; or
 * 0, with the reason in `error`, if a probe would not be safe; or -1.
 */
int plan_function(struct plan *plan, const struct symbol *symbol, struct function_probe probe,
		  struct error *error);
/* Plans a USDT probe. Returns 1, or 0 if the instruction there is not one to probe, or -1. */
int plan_site(struct plan *plan, struct planned_probe site, struct error *error);
/* Raises a semaphore with a probe on code that hardly runs. Returns as plan_site does. */
int plan_semaphore(struct plan *plan, uint64_t semaphore_offset, struct error *error);
/* Call this last. It plans the probes on the ends of the functions that have ROLE_ENTRY. */
int plan_ends(struct plan *plan, struct error *error);
/*
 * Plans a probe on an address that a call has returned to, and so is the start of an instruction.
 */
int plan_return_address(struct plan *plan, uint64_t address, struct error *error);
void plan_release(struct plan *plan);

#endif
