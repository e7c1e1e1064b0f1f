/* SPDX-License-Identifier: MIT */
#include "format/pages/svg.h"

#include "explain/caption.h"
#include "format/pages/flame.h"
#include "profile/estimate.h"

#include <spanbpf/key.h>

/* A frame is warm, unless it is inlined or the kernel's. Its name varies the shade. */
static uint32_t colour_of(const struct path *path)
{
	uint64_t hash = name_hash(path->name, strlen(path->name));
	uint32_t most = 232 + (uint32_t)(hash % 24);
	uint32_t middle = 125 + (uint32_t)((hash >> 16) % 100);
	uint32_t least = 55 + (uint32_t)((hash >> 32) % 45);

	if (source_is_inlined(path->source))
		return (least + 50) << 16 | (most - 25) << 8 | (middle / 2 + 110);
	if (path->source && path->source->is_kernel)
		return (least + 65) << 16 | (middle / 2 + 95) << 8 | most;
	return most << 16 | middle << 8 | least;
}

static char *append(char *end, const char *words, struct quantity_text figure)
{
	return stpcpy(stpcpy(end, words), figure.text);
}

static void describe(const struct flame *flame, uint32_t index, struct flame_frame *frame)
{
	const struct view *view = flame->context;
	const struct path *path = &flame->profile->paths[index];
	const quantity *inclusive = flame->weights->inclusive;
	char *end = frame->details;

	frame->colour = index ? colour_of(path) : 0xd9d4c7;
	if (source_mark(path->source)[0])
		end = stpcpy(end, path->source->is_inlined ? "inlined; " : "kernel; ");
	end = append(end, "", metric_text(view->metric, inclusive[index]));
	end = append(end, ", ",
		     quantity_fixed(inclusive[0] > 0
					    ? (double)(100 * inclusive[index] / inclusive[0])
					    : 100,
				    2, "%"));
	if (index)
		end = append(end, "; exclusive ", quantity_time(path->values[METRIC_EXCLUSIVE]));
	if (path->values[METRIC_COUNT] > 0) {
		end = append(end, "; calls ", quantity_count(path->values[METRIC_COUNT]));
		end = append(end, ", mean ",
			     quantity_time(path_call_nanos(path) / path->values[METRIC_COUNT]));
	}
	if (path->histogram.count)
		end = append(end, ", p99 ", quantity_time(path_percentile(path, PERCENTILE_99)));
	if (path_is_sampled(path))
		append(end, "; sampled, with a standard error of ",
		       estimate_spell_error(path, flame->profile->divisor));
}

int svg_write(FILE *out, const struct profile *profile, const struct view *view,
	      struct error *error)
{
	struct caption caption = caption_of(profile, false);
	char subtitle[160];
	struct weights weights;
	struct flame flame = {
		.profile = profile,
		.weights = &weights,
		.title = caption.text[0] ? caption.text : "Flame graph",
		.subtitle = subtitle,
		.describe = describe,
		.context = view,
	};
	int result;

	snprintf(subtitle, sizeof(subtitle),
		 "Width is %s%s, with what is below, summed over threads.%s",
		 metrics[view->metric == METRIC_EXCLUSIVE ? METRIC_NET : view->metric].option_name,
		 metrics[view->metric].unit == UNIT_NANOS ? " time" : "",
		 caption_of_estimates(profile).text[0] ? " Hot paths' times are estimates." : "");
	if (weights_build(&weights, profile, view->metric, WEIGHT_BY_NAME, false, error))
		return -1;
	result = flame_write(out, &flame, error);
	weights_release(&weights);
	return result;
}
