/* SPDX-License-Identifier: MIT */
#include "format/export/grafana.h"

#include "profile/weight.h"
#include "json/writer.h"

/* `unit` is NULL for a field that has none. */
static void write_field(struct json_writer *json, const char *name, const char *type,
			const char *unit)
{
	json_open_object(json, NULL);
	json_put_string(json, "name", name);
	json_put_string(json, "type", type);
	if (unit) {
		json_open_object(json, "config");
		json_put_string(json, "unit", unit);
		json_close_object(json);
	}
	json_close_object(json);
}

static void write_schema(struct json_writer *json, enum unit unit)
{
	static const char *const grafana_units[UNIT_KINDS] = { "short", "ns", "bytes" };

	json_open_object(json, "schema");
	json_put_string(json, "name", "spanbpf");
	json_open_object(json, "meta");
	json_put_string(json, "preferredVisualisationType", "flamegraph");
	json_close_object(json);
	json_open_array(json, "fields");
	write_field(json, "level", "number", NULL);
	write_field(json, "value", "number", grafana_units[unit]);
	write_field(json, "self", "number", grafana_units[unit]);
	write_field(json, "label", "string", NULL);
	json_close_array(json);
	json_close_object(json);
}

static void write_column(struct json_writer *json, const struct walk *walk, const quantity *values)
{
	json_open_array(json, NULL);
	json_put_number(json, NULL, values[0]);
	for (size_t step = 0; step < walk->count; step++)
		json_put_number(json, NULL, values[walk->order[step]]);
	json_close_array(json);
}

/* Writes a column for each field of the schema. The first row is the root. */
static void write_columns(struct json_writer *json, const struct profile *profile,
			  const struct weights *weights)
{
	const struct walk *walk = &weights->walk;

	json_open_array(json, NULL);
	json_put_unsigned(json, NULL, 0);
	for (size_t step = 0; step < walk->count; step++)
		json_put_unsigned(json, NULL, profile->paths[walk->order[step]].depth);
	json_close_array(json);
	write_column(json, walk, weights->inclusive);
	write_column(json, walk, weights->self);
	json_open_array(json, NULL);
	json_put_string(json, NULL, "total");
	for (size_t step = 0; step < walk->count; step++)
		json_put_string(json, NULL, profile->paths[walk->order[step]].title);
	json_close_array(json);
}

int grafana_write(FILE *out, const struct profile *profile, const struct view *view,
		  struct error *error)
{
	struct json_writer json = { .out = out };
	struct weights weights;

	if (weights_build(&weights, profile, view->metric, WEIGHT_BY_SIZE, false, error))
		return -1;
	json_open_object(&json, NULL);
	write_schema(&json, metrics[view->metric].unit);
	json_open_object(&json, "data");
	json_open_array(&json, "values");
	write_columns(&json, profile, &weights);
	json_close_array(&json);
	json_close_object(&json);
	json_close_object(&json);
	putc('\n', out);
	weights_release(&weights);
	return 0;
}
