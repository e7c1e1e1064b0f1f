/* SPDX-License-Identifier: MIT */
/* Changes the frames of a saved window: names those that had no name, or folds inlined ones away.
 */
#ifndef SPANBPF_PROFILE_REFRAME_H
#define SPANBPF_PROFILE_REFRAME_H

#include "profile/place.h"
#include "profile/profile.h"

struct reframing {
	/* Sets `*place` to NULL for an address that still has no name. The function may be NULL. */
	int (*find_place)(void *context, const struct source *unnamed, const struct place **place,
			  struct error *error);
	void *context;
	bool drops_inlined;
};

/* Returns a new window, or NULL. The old one's values are spoilt. */
struct profile *reframe(struct profile *window, const struct reframing *reframing,
			struct error *error);

#endif
