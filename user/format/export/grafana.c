/* SPDX-License-Identifier: MIT */
/* The data frame of Grafana's flame graph panel: a nested set, in pre-order, under one root. */
#include "format/format.h"
#include "format/json_text.h"
#include "profile/weight.h"

static void write_column(FILE *out, const struct walk *walk, const quantity *values)
{
	fprintf(out, ",[%s", quantity_exact(values[0]).text);
	for (size_t step = 0; step < walk->count; step++)
		fprintf(out, ",%s", quantity_exact(values[walk->order[step]]).text);
	putc(']', out);
}

int grafana_write(FILE *out, const struct profile *profile, const struct view *view,
		  struct error *error)
{
	static const char *const units[UNIT_KINDS] = { "short", "ns", "bytes" };
	const char *unit = units[metrics[view->metric].unit];
	struct weights weights;

	if (weights_build(&weights, profile, view->metric, WEIGHT_BY_SIZE, false, error))
		return -1;
	fprintf(out,
		"{\"schema\":{\"name\":\"spanbpf\",\"meta\":{\"preferredVisualisationType\":\"flamegraph\"},"
		"\"fields\":[{\"name\":\"level\",\"type\":\"number\"},"
		"{\"name\":\"value\",\"type\":\"number\",\"config\":{\"unit\":\"%s\"}},"
		"{\"name\":\"self\",\"type\":\"number\",\"config\":{\"unit\":\"%s\"}},"
		"{\"name\":\"label\",\"type\":\"string\"}]},\"data\":{\"values\":[[0",
		unit, unit);
	for (size_t step = 0; step < weights.walk.count; step++)
		fprintf(out, ",%u", profile->paths[weights.walk.order[step]].depth);
	putc(']', out);
	write_column(out, &weights.walk, weights.inclusive);
	write_column(out, &weights.walk, weights.self);
	fputs(",[\"total\"", out);
	for (size_t step = 0; step < weights.walk.count; step++) {
		putc(',', out);
		json_text_write(out, profile->paths[weights.walk.order[step]].title);
	}
	fputs("]]}}\n", out);
	weights_release(&weights);
	return 0;
}
