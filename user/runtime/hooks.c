/* SPDX-License-Identifier: MIT */
/*
 * What -finstrument-functions calls. These hooks have a file to themselves, so that a static link
 * takes them only if the program calls them and has none of its own.
 */
#include "runtime/entry_points.h"

#include <spanbpf/frames.h>

#define HOOK __attribute__((visibility("default"), no_instrument_function))

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
HOOK void __cyg_profile_func_enter(void *function, void *caller);
HOOK void __cyg_profile_func_exit(void *function, void *caller);

void __cyg_profile_func_enter(void *function, void *caller)
{
	uintptr_t caller_bits = (uintptr_t)__builtin_return_address(0) << SITE_ADDRESS_BITS;

	(void)caller;
	spanbpf_enter_function(
		(struct spanbpf_site *)(SITE_IS_FUNCTION | caller_bits | (uintptr_t)function),
		(uintptr_t)__builtin_dwarf_cfa());
}

void __cyg_profile_func_exit(void *function, void *caller)
{
	(void)caller;
	spanbpf_leave_function((uintptr_t)function, (uintptr_t)__builtin_dwarf_cfa());
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
