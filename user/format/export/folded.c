/* SPDX-License-Identifier: MIT */
/* Folded stacks: "a;b;c EXCLUSIVE_NANOS". The format has no quoting. */
#include "format/export/folded.h"

#include "base/text.h"
#include "format/format.h"
#include "profile/weight.h"

#include <string.h>

/* "worker 3" would read as a stack with two values, so that blank becomes "_". */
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

void folded_write_stack(FILE *out, const struct profile *profile, uint32_t index)
{
	uint32_t line[PROFILE_DEPTH_MAX];
	size_t depth = walk_ancestry(profile, index, line);

	for (size_t level = 0; level < depth; level++) {
		if (level)
			putc_unlocked(';', out);
		write_frame(out, profile->paths[line[level]].title);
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

		folded_write_stack(out, profile, index);
		fprintf(out, " %.0Lf\n", weights.self[index]);
	}
	weights_release(&weights);
	return 0;
}
