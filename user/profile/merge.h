/* SPDX-License-Identifier: MIT */
/* Adds up windows, of any processes and hosts, one at a time: it keeps one tree, not all. */
#ifndef SPANBPF_PROFILE_MERGE_H
#define SPANBPF_PROFILE_MERGE_H

#include "profile/profile.h"

struct merger;

struct merger *merger_new(struct error *error);
void merger_free(struct merger *merger);

/*
 * Adds a window; its hidden paths are left out. If `places` is not NULL it is set to where each
 * of the window's paths went (0 for a hidden one), in an array that lasts until the next call.
 */
int merger_add(struct merger *merger, const struct profile *window, const uint32_t **places,
	       struct error *error);

/* The same, but may take the window's paths instead of copying them. It has none hidden. */
int merger_take(struct merger *merger, struct profile *window, struct error *error);

/* The sum so far, which the merger owns. */
struct profile *merger_sum(struct merger *merger);
/* The sum, which the caller now owns. The merger can only be freed afterwards. */
struct profile *merger_finish(struct merger *merger);

#endif
