/* SPDX-License-Identifier: MIT */
/* Says which paths' times are estimates under --timing sampled, and how reliable they are. */
#ifndef SPANBPF_PROFILE_ESTIMATE_H
#define SPANBPF_PROFILE_ESTIMATE_H

#include "profile/profile.h"

/*
 * True if the path's times are estimates. Its maximum and percentiles then cover timed calls only.
 */
static inline bool path_is_sampled(const struct path *path)
{
	return path->values[METRIC_UNTIMED] > 0;
}

/*
 * The standard error is valid only if the timed calls are typical of all calls. That is doubtful if
 * few calls were timed, if one timed call outweighs the others, or if much time passed in gaps.
 */
bool estimate_is_doubtful(const struct path *path, quantity divisor);
/* The standard error, as a percentage of the path's net time. */
quantity estimate_error_percent(const struct path *path);
/* A table cell: "0.4%", or "3.1%?" for a doubtful estimate, or "-" for an exact time. */
struct quantity_text estimate_spell_error(const struct path *path, quantity divisor);

#endif
