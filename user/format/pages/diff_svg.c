/* SPDX-License-Identifier: MIT */
#include "format/pages/diff_svg.h"

#include "format/pages/flame.h"
#include "format/text/diff_table.h"
#include "profile/compare.h"

#include <math.h>

struct sides {
	const struct comparison *comparison;
	const struct view *view;
	struct weights weights[SIDES];
	quantity largest_change;
};

static int weigh(struct sides *sides, struct error *error)
{
	for (int side = 0; side < SIDES; side++)
		if (weights_build(&sides->weights[side], sides->comparison->sides[side],
				  sides->view->metric, WEIGHT_BY_NAME, false, error))
			return -1;
	return 0;
}

static void release(struct sides *sides)
{
	weights_release(&sides->weights[OLD]);
	weights_release(&sides->weights[NEW]);
}

static void describe(const struct flame *flame, uint32_t index, struct flame_frame *frame)
{
	const struct sides *sides = flame->context;
	const struct weights *old = &sides->weights[OLD], *new = &sides->weights[NEW];
	enum metric metric = sides->view->metric;
	const struct change *change = &sides->comparison->changes[index];
	double strength =
		sides->largest_change > 0
			? (double)((new->self[index] - old->self[index]) / sides->largest_change)
			: 0;
	uint32_t other = 232 - (uint32_t)(130 * sqrt(fabs(strength)));
	int length;

	frame->colour = strength > 0   ? 0xff0000 | other << 8 | other
			: strength < 0 ? other << 16 | (other + (232 - other) / 3) << 8 | 0xff
				       : 0xe8e8e8;
	length = snprintf(
		frame->details, sizeof(frame->details) / 2, "%s to %s, %s; its own %s to %s",
		metric_text(metric, old->inclusive[index]).text,
		metric_text(metric, new->inclusive[index]).text,
		diff_percent(percent_change(old->inclusive[index], new->inclusive[index])).text,
		metric_text(metric, old->self[index]).text,
		metric_text(metric, new->self[index]).text);
	if (index && length < (int)sizeof(frame->details) / 2)
		snprintf(frame->details + length, sizeof(frame->details) / 2, "; %s %s to %s, %s",
			 statistic_name(sides->comparison->statistic),
			 statistic_text(sides->comparison->statistic, change->values[OLD]).text,
			 statistic_text(sides->comparison->statistic, change->values[NEW]).text,
			 diff_verdict(sides->comparison, change->verdict));
}

/* A path is as wide as the larger of its two values, so that a path that has gone is still seen. */
int diff_svg_write(FILE *out, const struct comparison *comparison, const struct view *view,
		   struct error *error)
{
	const struct profile *profile = comparison->sides[NEW];
	struct sides sides = { .comparison = comparison, .view = view };
	struct weights widths = { 0 };
	struct flame flame = {
		.profile = profile,
		.weights = &widths,
		.title = "Old against new",
		.subtitle =
			"Red: a path's own share grew. Blue: it shrank. Width is the larger of old and new.",
		.describe = describe,
		.context = &sides,
	};
	int result = weigh(&sides, error) || weights_build(&widths, profile, view->metric,
							   WEIGHT_BY_NAME, false, error)
			     ? -1
			     : 0;

	for (size_t index = 0; result == 0 && index < profile->path_count; index++) {
		quantity old = sides.weights[OLD].self[index], new = sides.weights[NEW].self[index];

		widths.inclusive[index] = fmaxl(old, new);
		sides.largest_change = fmaxl(sides.largest_change, fabsl(new - old));
	}
	for (size_t index = profile->path_count - 1; result == 0 && index > 0; index--)
		widths.inclusive[profile->paths[index].parent] += widths.inclusive[index];
	if (result == 0)
		result = flame_write(out, &flame, error);
	weights_release(&widths);
	release(&sides);
	return result;
}
