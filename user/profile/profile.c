/* SPDX-License-Identifier: MIT */
#include "profile/profile.h"

#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <spanbpf/key.h>
#include <stdlib.h>

struct profile *profile_new(struct error *error)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile ||
	    array_grow(&profile->paths, &profile->path_capacity, 1, sizeof(struct path), error)) {
		free(profile);
		(void)error_no_memory(error);
		return NULL;
	}
	profile->path_count = 1;
	profile->paths[0].key = PATH_KEY_ROOT;
	profile->divisor = 1;
	return profile;
}

static void clear_losses(struct profile *profile)
{
	while (profile->loss_count)
		free(profile->losses[--profile->loss_count].cause);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	for (size_t index = 0; index < profile->path_count; index++) {
		path_release_values(&profile->paths[index]);
		notes_free(profile->paths[index].notes);
		lines_free(profile->paths[index].lines);
		words_drop(profile->paths[index].labels);
		if (profile->paths[index].title != profile->paths[index].name)
			free(profile->paths[index].title);
		free(profile->paths[index].name);
	}
	clear_losses(profile);
	for (size_t index = 0; index < profile->modules.count; index++)
		words_drop(profile->modules.items[index]);
	keyed_array_release(&profile->modules);
	source_set_release(&profile->sources);
	key_table_release(&profile->by_key);
	free(profile->losses);
	free(profile->paths);
	free(profile->command);
	free(profile);
}

int profile_set_command(struct profile *profile, const char *command, struct error *error)
{
	char *copy = command ? text_repaired_copy(command, strlen(command), error) : NULL;

	if (command && !copy)
		return -1;
	free(profile->command);
	profile->command = copy;
	return 0;
}

int profile_add_loss(struct profile *profile, const char *cause, quantity count,
		     struct error *error)
{
	size_t index = 0;

	if (count <= 0)
		return 0;
	while (index < profile->loss_count && strcmp(profile->losses[index].cause, cause) != 0)
		index++;
	if (index == profile->loss_count) {
		char *copy;

		if (index == PROFILE_LOSS_CAUSES_MAX)
			return error_set(error,
					 "more than %u causes of loss; spanbpf did not write this",
					 PROFILE_LOSS_CAUSES_MAX);
		if (array_reserve(profile->losses, profile->loss_capacity, index + 1, error))
			return -1;
		copy = text_repaired_copy(cause, strlen(cause), error);
		if (!copy)
			return -1;
		profile->losses[profile->loss_count++] = (struct loss){ copy, 0 };
	}
	profile->losses[index].count += count;
	return 0;
}

int profile_add_module(struct profile *profile, struct words *module, struct error *error)
{
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	struct words **kept = keyed_array_at(&profile->modules, module->hash, error);

	if (kept && !*kept)
		*kept = words_hold(module);
	return kept ? 0 : -1;
}

int profile_add_modules_of(struct profile *into, const struct profile *from, struct error *error)
{
	for (size_t index = 0; index < from->modules.count; index++)
		if (profile_add_module(into, from->modules.items[index], error))
			return -1;
	return 0;
}

int profile_copy_metadata(struct profile *into, const struct profile *from, struct error *error)
{
	into->metrics = from->metrics;
	into->has_histograms = from->has_histograms;
	into->has_findings = from->has_findings;
	into->has_only_marked_waits = from->has_only_marked_waits;
	into->pid = from->pid;
	into->window = from->window;
	into->calibration = from->calibration;
	into->divisor = from->divisor;
	into->waits_nanos = from->waits_nanos;
	clear_losses(into);
	for (size_t index = 0; index < from->loss_count; index++)
		if (profile_add_loss(into, from->losses[index].cause, from->losses[index].count,
				     error))
			return -1;
	return profile_add_modules_of(into, from, error)
		       ? -1
		       : profile_set_command(into, from->command, error);
}

void profile_clear(struct profile *profile)
{
	for (size_t index = 0; index < profile->path_count; index++) {
		struct path *path = &profile->paths[index];

		path_zero(path, ~0U);
		path->histogram.count = 0;
		path->hidden = false;
		notes_free(path->notes);
		path->notes = NULL;
		lines_free(path->lines);
		path->lines = NULL;
	}
	profile->waits_nanos = 0;
	clear_losses(profile);
}

void profile_hide_empty(struct profile *profile)
{
	for (size_t index = 1; index < profile->path_count; index++)
		profile->paths[index].hidden = true;
	for (size_t index = profile->path_count - 1; index > 0; index--) {
		struct path *path = &profile->paths[index];

		path->hidden &= path_is_empty(path);
		if (!path->hidden)
			profile->paths[path->parent].hidden = false;
	}
}

void profile_divide(struct profile *profile, quantity divisor)
{
	for (size_t index = 1; index < profile->path_count; index++) {
		struct path *path = &profile->paths[index];

		for (int metric = 0; metric < path_width(path); metric++)
			if (metrics[metric].kind == METRIC_FLOW ||
			    metrics[metric].kind == METRIC_SPREAD)
				*path_column(path, metric) /= divisor;
		for (size_t bin = 0; bin < path->histogram.count; bin++)
			path->histogram.bins[bin].calls /= (double)divisor;
		if (path->notes)
			notes_divide(path->notes, (double)divisor);
		lines_scale(path->lines, 1 / (double)divisor, 1);
	}
	profile->waits_nanos /= divisor;
	profile->divisor *= divisor;
}

quantity profile_total(const struct profile *profile, enum metric metric)
{
	quantity total = 0;

	profile_for_each_child(child, profile, 0)
		if (profile->paths[child].kind != PATH_RECORD)
			total += path_value(&profile->paths[child], metric);
	return total;
}

bool path_is_empty(const struct path *path)
{
	for (int metric = 0; metric < path_width(path); metric++)
		if (path_value(path, metric) != 0)
			return false;
	return !path->notes || !path->notes->slow_count;
}

int path_widen(struct path *path, struct error *error)
{
	if (!path->optional)
		path->optional = calloc(METRIC_OPTIONAL_KINDS, sizeof(*path->optional));
	return path->optional ? 0 : error_no_memory(error);
}

void path_zero(struct path *path, unsigned int columns)
{
	for (int metric = 0; metric < path_width(path); metric++)
		if (columns & METRIC_BIT(metric))
			*path_column(path, metric) = 0;
}

void path_release_values(struct path *path)
{
	histogram_release(&path->histogram);
	free(path->optional);
	path->optional = NULL;
}

int path_add_values(struct path *into, const struct path *from, struct error *error)
{
	for (int metric = 0; metric < path_width(from); metric++) {
		quantity value = path_value(from, metric), *sum;

		if (value == 0)
			continue;
		if (metric >= path_width(into) && path_widen(into, error))
			return -1;
		sum = path_column(into, metric);
		if (metrics[metric].kind == METRIC_SPREAD && *sum > 0)
			*sum = hypot((double)*sum, (double)value);
		else if (metrics[metric].kind != METRIC_PEAK)
			*sum += value;
		else if (value > *sum)
			*sum = value;
	}
	into->has_mean_bins |= from->has_mean_bins;
	return histogram_merge(&into->histogram, &from->histogram, error);
}

int path_add(struct path *into, const struct path *from, struct error *error)
{
	return path_add_values(into, from, error) || lines_merge(&into->lines, from->lines, error)
		       ? -1
		       : notes_merge(&into->notes, from->notes, error);
}

quantity path_call_nanos(const struct path *path)
{
	return path->values[path->kind == PATH_RECORD ? METRIC_TOTAL : METRIC_NET];
}

/* A bin's duration can be slightly above its calls' own, so the result is capped at the maximum. */
quantity path_percentile(const struct path *path, enum percentile percentile)
{
	quantity nanos = histogram_percentile(&path->histogram, percentiles[percentile].per_mille);
	quantity max_nanos = path->values[METRIC_MAX];

	return max_nanos > 0 && nanos > max_nanos ? max_nanos : nanos;
}
