/* SPDX-License-Identifier: MIT */
/* How to read an idle thread's stack of open spans. The runtime and the loader must agree on it. */
#ifndef SPANBPF_FRAMES_H
#define SPANBPF_FRAMES_H

#include <spanbpf.h>

#include <stdbool.h>
#include <stddef.h>

/*
 * A function of -finstrument-functions has no site. Instead, its frame's `site` holds this bit,
 * some bits of the address that its hook was called from, and the function's address. Its mark is
 * the stack pointer, which it shares with the functions that were inlined into it.
 */
#define SITE_IS_FUNCTION (1ULL << 63)
#define SITE_ADDRESS_BITS 48

static inline uint64_t site_function(const struct spanbpf_site *site)
{
	return (uintptr_t)site & SITE_IS_FUNCTION
		       ? (uintptr_t)site & ((1ULL << SITE_ADDRESS_BITS) - 1)
		       : 0;
}

static inline bool frame_is_scope(const struct spanbpf_frame *frame,
				  const struct spanbpf_site *site, uintptr_t mark)
{
	return frame->mark == mark &&
	       (frame->site == site ||
		!(((uintptr_t)frame->site | (uintptr_t)site) & SITE_IS_FUNCTION));
}

/*
 * Two open spans are never the same scope. Where one comes twice, longjmp left the earlier span and
 * all that were inside it. Drops those, and returns how many frames remain.
 */
static inline size_t frames_drop_dead(struct spanbpf_frame *frames, size_t count)
{
	size_t kept = 0;

	for (size_t next = 0; next < count; next++) {
		size_t position = 0;

		while (position < kept &&
		       !frame_is_scope(&frames[position], frames[next].site, frames[next].mark))
			position++;
		frames[position].site = frames[next].site;
		frames[position].mark = frames[next].mark;
		kept = position + 1;
	}
	return kept;
}

static inline bool frames_have_dead(const struct spanbpf_frame *frames, size_t count)
{
	for (size_t next = 1; next < count; next++)
		for (size_t earlier = 0; earlier < next; earlier++)
			if (frame_is_scope(&frames[earlier], frames[next].site, frames[next].mark))
				return true;
	return false;
}

#endif
