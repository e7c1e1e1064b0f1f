/* SPDX-License-Identifier: MIT */
#include "format/export/speedscope.h"

#include "explain/caption.h"
#include "format/names.h"
#include "profile/weight.h"
#include "json/writer.h"

static void write_frames(struct json_writer *json, const struct name_table *names)
{
	json_open_object(json, "shared");
	json_open_array(json, "frames");
	for (size_t number = 1; number <= names->count; number++) {
		json_open_object(json, NULL);
		json_put_string(json, "name", names->names[number]);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void write_stacks(struct json_writer *json, const struct profile *profile,
			 const struct weights *weights, const struct name_table *names)
{
	uint32_t stack[PROFILE_DEPTH_MAX];

	json_open_array(json, "samples");
	for (size_t step = 0; step < weights->walk.count; step++) {
		size_t depth = walk_ancestry(profile, weights->walk.order[step], stack);

		json_open_array(json, NULL);
		for (size_t level = 0; level < depth; level++)
			json_put_unsigned(json, NULL, names->numbers[stack[level]] - 1);
		json_close_array(json);
	}
	json_close_array(json);
	json_open_array(json, "weights");
	for (size_t step = 0; step < weights->walk.count; step++)
		json_put_number(json, NULL, weights->self[weights->walk.order[step]]);
	json_close_array(json);
}

static void write_profile(struct json_writer *json, const struct profile *profile, enum unit unit,
			  const struct weights *weights, const struct name_table *names)
{
	struct caption caption = caption_of(profile, false);

	json_open_object(json, NULL);
	json_put_string(json, "type", "sampled");
	json_put_string(json, "name", caption.text[0] ? caption.text : "spans");
	json_put_string(json, "unit", unit == UNIT_COUNT ? "none" : unit_names[unit]);
	json_put_number(json, "startValue", 0);
	json_put_number(json, "endValue", weights->inclusive[0]);
	write_stacks(json, profile, weights, names);
	json_close_object(json);
}

int speedscope_write(FILE *out, const struct profile *profile, const struct view *view,
		     struct error *error)
{
	struct json_writer json = { .out = out };
	struct name_table names;
	struct weights weights;

	if (weights_build(&weights, profile, view->metric, WEIGHT_BY_SIZE, false, error))
		return -1;
	if (name_table_build(&names, profile, true, error)) {
		weights_release(&weights);
		return -1;
	}
	json_open_object(&json, NULL);
	json_put_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_put_string(&json, "exporter", "spanbpf");
	write_frames(&json, &names);
	json_open_array(&json, "profiles");
	write_profile(&json, profile, metrics[view->metric].unit, &weights, &names);
	json_close_array(&json);
	json_close_object(&json);
	putc('\n', out);
	name_table_release(&names);
	weights_release(&weights);
	return 0;
}
