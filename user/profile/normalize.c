/* SPDX-License-Identifier: MIT */
#include "profile/normalize.h"

#include "profile/lookup.h"

#include <stdlib.h>
#include <string.h>

int normalize_divisor(const struct profile *profile, const char *unit, quantity *divisor,
		      struct error *error)
{
	uint32_t index;
	char *end;

	*divisor = strtold(unit, &end);
	if (end != unit && !*end && strspn(unit, "0123456789.eE+-") == strlen(unit)) {
		if (!(*divisor >= 1e-9L && *divisor <= 1e19L))
			return error_set(
				error,
				"cannot divide by %s; give a number above 0, or a span's path",
				unit);
		return 0;
	}
	index = lookup_one(profile, unit, error);
	if (!index)
		return -1;
	*divisor = 0;
	for (uint32_t each = 1; each < profile->path_count; each++)
		if (profile_same_but_for_labels(profile, each, index))
			*divisor += profile->paths[each].values[METRIC_COUNT];
	if (*divisor <= 0)
		return error_set(
			error,
			"no call of '%s' ended in this profile; choose a span that has calls, or give a number",
			unit);
	return 0;
}
