/* SPDX-License-Identifier: MIT */
/* Turns the patches of padding.h on and off in a running program. */
#ifndef SPANBPF_CODE_PATCHES_PADDING_SWITCH_H
#define SPANBPF_CODE_PATCHES_PADDING_SWITCH_H

#include "code/patches/padding.h"

#include <sys/types.h>

/* Descriptors of /proc/PID/mem, which may be the same one. */
struct program_memory {
	int reading, writing;
};

/*
 * Returns how many are now on, or -1 with errno. An entry that something else has changed is left
 * alone.
 */
ssize_t padding_switch_on(struct program_memory memory, const struct padding_patch *patches,
			  size_t count);
/*
 * Changes only the entries that have these patches, and returns whether any had. The way stays,
 * since a thread may be in it.
 */
bool padding_switch_off(struct program_memory memory, const struct padding_patch *patches,
			size_t count);
bool padding_is_untouched(int memory, const struct padding_patch *patch);

#endif
