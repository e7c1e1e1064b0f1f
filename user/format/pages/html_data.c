/* SPDX-License-Identifier: MIT */
#include "format/pages/html_data.h"

#include "explain/caption.h"
#include "format/names.h"
#include "format/pages/html_calls.h"
#include "format/pages/html_sources.h"
#include "format/saved/json_write.h"
#include "profile/estimate.h"
#include "profile/timeline.h"

/* These are in the order in which model.js expects them. */
static const enum metric entry_metrics[] = { METRIC_COUNT, METRIC_TOTAL, METRIC_NET,
					     METRIC_EXCLUSIVE, METRIC_MAX };

/*
 * An entry holds one path's values in one slice of time. To keep the page small, it is a run of
 * numbers with no brackets: the path, `entry_metrics`, the number of bins, the optional metrics
 * that are present, the untimed calls and the error if timing was sampled, and then the bins.
 */
static void write_entry(struct json_writer *json, const struct timeline_entry *entry,
			unsigned int present)
{
	const struct histogram *histogram = &entry->values.histogram;
	const quantity *values = entry->values.values;

	json_put_unsigned(json, NULL, entry->path);
	for (size_t index = 0; index < ARRAY_LENGTH(entry_metrics); index++)
		json_put_number(json, NULL, values[entry_metrics[index]]);
	json_put_unsigned(json, NULL, histogram->count);
	for (int metric = METRIC_FIRST_OPTIONAL; metric < METRIC_KINDS; metric++)
		if (present & METRIC_BIT(metric))
			json_put_number(json, NULL, path_value(&entry->values, metric));
	if (present & METRICS_SAMPLED) {
		json_put_number(json, NULL, values[METRIC_UNTIMED]);
		json_put_number(json, NULL, values[METRIC_ERROR]);
	}
	for (size_t bin = 0; bin < histogram->count; bin++) {
		json_put_unsigned(json, NULL, histogram->bins[bin].nanos);
		json_put_number(json, NULL, histogram->bins[bin].calls);
	}
}

static void write_slice(struct json_writer *json, const struct profile *profile,
			const struct timeline *timeline, const struct timeline_slice *slice)
{
	json_break_line(json);
	json_open_object(json, NULL);
	json_put_fixed(json, "startMillis", (quantity)slice->start_unix_nanos / NANOS_PER_MILLI, 3);
	json_put_fixed(json, "endMillis", (quantity)slice->end_unix_nanos / NANOS_PER_MILLI, 3);
	json_put_number(json, "windows", slice->windows);
	json_open_array(json, "entries");
	for (struct timeline_entry entry = { 0 }; timeline_next(timeline, slice, &entry);)
		if (entry.path && !profile->paths[entry.path].hidden)
			write_entry(json, &entry, profile->metrics);
	json_close_array(json);
	json_close_object(json);
}

/* Each array starts with an item for the root. A hidden path has name 0, which is the root's. */
static void write_tree(struct json_writer *json, const struct profile *profile,
		       const struct name_table *names)
{
	json_open_array(json, "names");
	for (size_t number = 0; number <= names->count; number++)
		json_put_string(json, NULL, number ? names->names[number] : "all");
	json_close_array(json);
	json_open_array(json, "nameOf");
	for (size_t index = 0; index < profile->path_count; index++)
		json_put_unsigned(json, NULL, names->numbers[index]);
	json_close_array(json);
	json_open_array(json, "parentOf");
	for (size_t index = 0; index < profile->path_count; index++)
		json_put_unsigned(json, NULL, profile->paths[index].parent);
	json_close_array(json);
	json_open_array(json, "records");
	for (size_t index = 0; index < profile->path_count; index++)
		if (index == 0 || profile->paths[index].kind == PATH_RECORD)
			json_put_unsigned(json, NULL, index);
	json_close_array(json);
}

static void write_optional_metrics(struct json_writer *json, unsigned int present)
{
	json_open_array(json, "optional");
	for (int metric = METRIC_FIRST_OPTIONAL; metric < METRIC_KINDS; metric++) {
		if (!(present & METRIC_BIT(metric)))
			continue;
		json_open_object(json, NULL);
		json_put_string(json, "name", metrics[metric].option_name);
		json_put_string(json, "title", metrics[metric].title ? metrics[metric].title : "");
		json_put_string(json, "unit", unit_names[metrics[metric].unit]);
		json_put_bool(json, "isLevel", metrics[metric].kind == METRIC_LEVEL);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_estimates(struct json_writer *json, const struct profile *profile)
{
	json_open_object(json, "estimates");
	json_put_string(json, "caption", caption_of_estimates(profile).text);
	json_open_array(json, "doubtful");
	for (size_t index = 0; index < profile->path_count; index++)
		if (index == 0 || estimate_is_doubtful(&profile->paths[index], profile->divisor))
			json_put_unsigned(json, NULL, index);
	json_close_array(json);
	json_close_object(json);
}

static void write_metadata(struct json_writer *json, const struct profile *profile,
			   const struct view *view)
{
	json_put_string(json, "title", caption_of(profile, false).text);
	json_put_string(json, "metric", metrics[view->metric].option_name);
	json_put_number(json, "divisor", view->divisor);
	json_open_array(json, "losses");
	for (size_t index = 0; index < profile->loss_count; index++)
		json_put_string(json, NULL, caption_of_loss(&profile->losses[index]).text);
	json_close_array(json);
	json_open_object(json, "calibration");
	json_write_span_costs(json, &profile->calibration);
	json_close_object(json);
	write_optional_metrics(json, profile->metrics);
	if (profile->metrics & METRICS_SAMPLED)
		write_estimates(json, profile);
}

int html_data_write(FILE *out, const struct profile *profile, const struct view *view,
		    struct error *error)
{
	struct json_writer json = { .out = out };
	struct name_table names;
	int result;

	if (name_table_build(&names, profile, true, error))
		return -1;
	json_open_object(&json, NULL);
	write_metadata(&json, profile, view);
	write_tree(&json, profile, &names);
	name_table_release(&names);
	json_open_array(&json, "slices");
	for (size_t index = 0; index < view->timeline->count; index++)
		write_slice(&json, profile, view->timeline, &view->timeline->slices[index]);
	json_close_array(&json);
	json_put_number(&json, "waitsNanos", profile->waits_nanos);
	result = html_sources_write(&json, profile, error)
			 ? -1
			 : html_calls_write(&json, profile, view->findings, error);
	json_close_object(&json);
	return result;
}
