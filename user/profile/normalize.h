/* SPDX-License-Identifier: MIT */
/* Finds the divisor for -n, which turns totals into amounts for one unit of work. */
#ifndef SPANBPF_PROFILE_NORMALIZE_H
#define SPANBPF_PROFILE_NORMALIZE_H

#include "profile/profile.h"

/* `unit` is a number, or the path of a span whose count is the divisor. */
int normalize_divisor(const struct profile *profile, const char *unit, quantity *divisor,
		      struct error *error);
/* The calls of the span that `unit` names; 0 if it is a number, or names no single span. */
quantity normalize_calls(const struct profile *profile, const char *unit);

#endif
