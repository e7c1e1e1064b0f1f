/* SPDX-License-Identifier: MIT */
/*
 * A merger adds up windows, from any processes and hosts, one at a time. It keeps only the sum, so
 * its memory follows the size of the tree and not the number of windows.
 */
#ifndef SPANBPF_PROFILE_MERGE_H
#define SPANBPF_PROFILE_MERGE_H

#include "profile/profile.h"

struct merger;

struct merger *merger_new(struct error *error);
void merger_free(struct merger *merger);

/*
 * Adds a window, without its hidden paths. If `sum_indexes` is not NULL, it is set to an array that
 * gives each of the window's paths its index in the sum, or 0 if the path is hidden. The array is
 * valid until the next call.
 */
int merger_add(struct merger *merger, const struct profile *window, const uint32_t **sum_indexes,
	       struct error *error);

/*
 * Like merger_add, but may move the paths out of the window. The window must have no hidden path.
 */
int merger_take(struct merger *merger, struct profile *window, struct error *error);

/* Returns the sum so far, which the merger still owns. */
struct profile *merger_sum(struct merger *merger);
/* Hands the sum over to the caller. After this, only merger_free may be called. */
struct profile *merger_finish(struct merger *merger);
/* While it is, merger_take gives the sum the indexes of the window. */
bool merger_is_empty(const struct merger *merger);

#endif
