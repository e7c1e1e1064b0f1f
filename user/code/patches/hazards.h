/* SPDX-License-Identifier: MIT */
/* What in a function's own code makes a patch of its entry unsafe. */
#ifndef SPANBPF_CODE_PATCHES_HAZARDS_H
#define SPANBPF_CODE_PATCHES_HAZARDS_H

#include "code/probes/body.h"

#define HAZARD_JUMP_IN "a jump lands in its first five bytes"

/* Returns NULL, or why the function is known by its name not to be an ordinary one. */
const char *hazard_of_names(const struct symbols *symbols, const struct symbol *symbol);
/* Returns NULL, or why a jump cannot take the place of the first instructions. */
const char *hazard_at_entry(const struct body *body, const struct code_file *file,
			    const struct symbols *symbols);
/* Whether the bytes at `address`, which look like a jump to the target, may really be one. */
bool hazard_is_real_jump(const struct code_file *file, uint64_t address, uint64_t target);
bool hazard_jumps_indirectly(const struct body *body);
/* Returns 1 if the function reads its return address, 0 if it does not, or -1. */
int hazard_reads_return_address(const struct body *body, struct error *error);

#endif
