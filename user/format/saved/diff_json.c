/* SPDX-License-Identifier: MIT */
#include "format/saved/diff_json.h"

#include "format/saved/json_notes.h"
#include "profile/compare.h"

#include <math.h>

#define REAL_DIGITS 9

static void write_side(struct json_writer *json, const struct comparison *comparison,
		       enum side side, size_t index)
{
	const struct path *path = &comparison->sides[side]->paths[index];
	double value = comparison->changes[index].values[side];
	unsigned int columns =
		METRICS_BASIC | (comparison->sides[side]->metrics & METRICS_OPTIONAL);

	json_open_object(json, side == OLD ? "old" : "new");
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if (columns & METRIC_BIT(metric))
			json_put_number(json, metrics[metric].json_name, path_value(path, metric));
	if (path->notes)
		json_write_blame(json, &path->notes->blocked_by);
	json_put_real(json, "perCallNanos",
		      statistic_is_time(comparison->statistic)
			      ? value
			      : statistic_of(path, statistic_choose(STATISTIC_MEAN, METRIC_NET)),
		      REAL_DIGITS);
	json_put_real(json, "value", value, REAL_DIGITS);
	json_close_object(json);
}

static void write_path(struct json_writer *json, const struct comparison *comparison, size_t index)
{
	const struct path *old = &comparison->sides[OLD]->paths[index],
			  *new = &comparison->sides[NEW]->paths[index];
	const struct change *change = &comparison->changes[index];

	json_open_object(json, NULL);
	json_put_unsigned(json, "id", index);
	json_put_string(json, "name", new->name);
	json_put_unsigned(json, "parentId", new->parent);
	json_write_kind_and_labels(json, new);
	write_side(json, comparison, OLD, index);
	write_side(json, comparison, NEW, index);
	json_put_real(json, "perCallChangePercent", change->percent, REAL_DIGITS);
	json_put_real(json, "noisePercent", change->noise_percent, REAL_DIGITS);
	json_put_real(json, "netChangePercent",
		      percent_change(old->values[METRIC_NET], new->values[METRIC_NET]),
		      REAL_DIGITS);
	json_put_string(json, "verdict", verdict_names[change->verdict]);
	json_put_bool(json, "regression", change->regression);
	json_close_object(json);
}

int diff_json_write(FILE *out, const struct comparison *comparison, const struct view *view,
		    struct error *error)
{
	const struct profile *new = comparison->sides[NEW];
	struct json_writer json = { .out = out };

	(void)view;
	(void)error;
	json_open_object(&json, NULL);
	json_put_number(&json, "version", FORMAT_JSON_VERSION);
	json_put_string(&json, "statistic", statistic_name(comparison->statistic));
	json_put_real(&json, "failAbovePercent",
		      comparison->threshold_percent >= 0 ? comparison->threshold_percent : NAN,
		      REAL_DIGITS);
	json_put_unsigned(&json, "oldRuns", comparison->runs[OLD]);
	json_put_unsigned(&json, "newRuns", comparison->runs[NEW]);
	json_put_unsigned(&json, "regressions", comparison->regressions);
	json_open_array(&json, "paths");
	for (size_t index = 1; index < new->path_count; index++)
		if (!new->paths[index].hidden)
			write_path(&json, comparison, index);
	json_close_array(&json);
	json_close_object(&json);
	putc('\n', out);
	return 0;
}
