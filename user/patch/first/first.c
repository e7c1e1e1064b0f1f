/* SPDX-License-Identifier: MIT */
/*
 * spanbpf-first.so is linked with `-z initfirst`, so its constructor runs before that of any other
 * library. spanbpf-patch.so has no such flag, because it needs its usual turn to fall back on.
 */
#include "patch/early.h"

#pragma weak spanbpf_patch_early

static __attribute__((constructor)) void run_first(int count, char **arguments, char **environment)
{
	(void)count;
	(void)arguments;
	if (spanbpf_patch_early)
		spanbpf_patch_early(environment);
}
