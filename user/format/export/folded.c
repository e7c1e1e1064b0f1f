/* SPDX-License-Identifier: MIT */
#include "format/export/folded.h"

#include "base/text.h"
#include "profile/compare.h"
#include "profile/weight.h"

#include <string.h>

/*
 * Finds the blank in a name such as "worker 3", or returns NULL. flamegraph.pl would take the
 * number after it for a second value, so the blank is written as "_".
 */
static const char *misleading_blank(const char *name)
{
	const char *blank = strrchr(name, ' ');

	return blank && !blank[1 + strspn(blank + 1, "0123456789.")] ? blank : NULL;
}

static void write_frame(FILE *out, const char *name)
{
	const char *blank = misleading_blank(name);
	char shown[TEXT_ESCAPE_BYTES];

	if (!name[0])
		fputs(FORMAT_EMPTY_NAME, out);
	while (*name) {
		if (name == blank || *name == ';')
			fputs_unlocked(*name++ == ';' ? "\\x3b" : "_", out);
		else if (*name >= ' ' && *name <= '~')
			putc_unlocked(*name++, out);
		else
			fputs_unlocked(text_next_visible(&name, shown), out);
	}
}

/* Writes "a;b;c". */
static void write_stack(FILE *out, const struct profile *profile, uint32_t index)
{
	uint32_t stack[PROFILE_DEPTH_MAX];
	size_t depth = walk_ancestry(profile, index, stack);

	for (size_t level = 0; level < depth; level++) {
		if (level)
			putc_unlocked(';', out);
		write_frame(out, profile->paths[stack[level]].title);
	}
}

int folded_write(FILE *out, const struct profile *profile, const struct view *view,
		 struct error *error)
{
	struct weights weights;

	if (weights_build(&weights, profile, view->metric, WEIGHT_BY_NAME, true, error))
		return -1;
	for (size_t step = 0; step < weights.walk.count; step++) {
		uint32_t index = weights.walk.order[step];

		write_stack(out, profile, index);
		fprintf(out, " %.0Lf\n", weights.self[index]);
	}
	weights_release(&weights);
	return 0;
}

int diff_folded_write(FILE *out, const struct comparison *comparison, const struct view *view,
		      struct error *error)
{
	struct weights weights[SIDES] = { 0 };
	int result = 0;

	for (int side = 0; result == 0 && side < SIDES; side++)
		result = weights_build(&weights[side], comparison->sides[side], view->metric,
				       WEIGHT_BY_NAME, true, error);
	for (size_t step = 0; result == 0 && step < weights[NEW].walk.count; step++) {
		uint32_t index = weights[NEW].walk.order[step];

		write_stack(out, comparison->sides[NEW], index);
		fprintf(out, " %.0Lf %.0Lf\n", weights[OLD].self[index], weights[NEW].self[index]);
	}
	weights_release(&weights[OLD]);
	weights_release(&weights[NEW]);
	return result;
}
