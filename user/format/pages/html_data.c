/* SPDX-License-Identifier: MIT */
#include "format/pages/html_data.h"

#include "explain/caption.h"
#include "format/names.h"
#include "format/pages/html_calls.h"
#include "format/pages/html_sources.h"
#include "format/pages/html_timeline.h"
#include "format/saved/json_write.h"
#include "profile/estimate.h"
#include "profile/waits.h"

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
	json_open_array(json, "waits");
	for (uint32_t index = 1; profile->waits_nanos > 0 && index < profile->path_count; index++)
		if (waits_includes(profile, index))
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
	json_open_object(json, "lacking");
	for (int metric = METRIC_FIRST_OPTIONAL; metric < METRIC_KINDS; metric++)
		if (!(present & METRIC_BIT(metric)))
			json_put_string(json, metrics[metric].option_name, metrics[metric].option);
	json_close_object(json);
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
	json_put_bool(json, "isNormalized", profile->divisor != 1);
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
	html_timeline_write(&json, profile, view);
	json_put_number(&json, "waitsNanos", profile->waits_nanos);
	result = html_sources_write(&json, profile, error)
			 ? -1
			 : html_calls_write(&json, profile, view->findings, error);
	json_close_object(&json);
	return result;
}
