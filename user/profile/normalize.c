/* SPDX-License-Identifier: MIT */
#include "profile/normalize.h"

#include "profile/lookup.h"

#include <stdlib.h>
#include <string.h>

static bool is_number(const char *unit)
{
	char *end;

	(void)strtold(unit, &end);
	return end != unit && !*end && strspn(unit, "0123456789.eE+-") == strlen(unit);
}

static quantity calls_with_any_labels(const struct profile *profile, uint32_t index)
{
	quantity calls = 0;

	for (uint32_t each = 1; each < profile->path_count; each++)
		if (profile_same_but_for_labels(profile, each, index))
			calls += profile->paths[each].values[METRIC_COUNT];
	return calls;
}

quantity normalize_calls(const struct profile *profile, const char *unit)
{
	struct error ignored;
	uint32_t index = is_number(unit) ? 0 : lookup_one(profile, unit, &ignored);

	return index ? calls_with_any_labels(profile, index) : 0;
}

int normalize_divisor(const struct profile *profile, const char *unit, quantity *divisor,
		      struct error *error)
{
	uint32_t index;

	if (is_number(unit)) {
		*divisor = strtold(unit, NULL);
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
	*divisor = calls_with_any_labels(profile, index);
	if (*divisor <= 0)
		return error_set(
			error,
			"no call of '%s' ended in this profile; choose a span that has calls, or give a number",
			unit);
	return 0;
}
