/* SPDX-License-Identifier: MIT */
/* -n: turns totals into amounts for one unit of work. */
#ifndef SPANBPF_PROFILE_NORMALIZE_H
#define SPANBPF_PROFILE_NORMALIZE_H

#include "profile/profile.h"

/* The divisor that `unit` stands for: a number, or the count of the span that it names. */
int normalize_divisor(const struct profile *profile, const char *unit, quantity *divisor,
		      struct error *error);

#endif
