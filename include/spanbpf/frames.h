/* SPDX-License-Identifier: MIT */
/* The one reading of an idle stack, which the runtime and the loader must agree on. */
#ifndef SPANBPF_FRAMES_H
#define SPANBPF_FRAMES_H

#include <spanbpf.h>

#include <stddef.h>

/*
 * Two open spans never share a mark. Where one comes twice, longjmp left the earlier span and
 * all that were inside it. Drops those, and returns how many frames remain.
 */
static inline size_t frames_drop_dead(struct spanbpf_frame *frames, size_t count)
{
	size_t kept = 0;

	for (size_t next = 0; next < count; next++) {
		size_t place = 0;

		while (place < kept && frames[place].mark != frames[next].mark)
			place++;
		frames[place].site = frames[next].site;
		frames[place].mark = frames[next].mark;
		kept = place + 1;
	}
	return kept;
}

#endif
