/* SPDX-License-Identifier: MIT */
/* A comparison for programs: one object. A figure that does not exist is null. */
#include "format/diff.h"
#include "format/json_text.h"
#include "format/saved/json_notes.h"

#include <math.h>

static void write_real(FILE *out, const char *name, double value)
{
	fprintf(out, isfinite(value) ? ",\"%s\":%.9g" : ",\"%s\":null", name, value);
}

static void write_side(FILE *out, const struct comparison *comparison, enum side side, size_t index)
{
	const struct path *path = &comparison->sides[side]->paths[index];
	const char *separator = "";

	fprintf(out, ",\"%s\":{", side == OLD ? "old" : "new");
	for (int metric = 0; metric < METRIC_KINDS; metric++) {
		if (!((METRICS_BASIC | (comparison->sides[side]->metrics & METRICS_OPTIONAL)) &
		      METRIC_BIT(metric)))
			continue;
		fprintf(out, "%s\"%s\":%s", separator, metrics[metric].json_name,
			quantity_exact(path->values[metric]).text);
		separator = ",";
	}
	if (path->notes)
		json_write_blame(out, &path->notes->blocked_by);
	write_real(out, "perCallNanos", comparison->changes[index].nanos[side]);
	putc('}', out);
}

int diff_json_write(FILE *out, const struct comparison *comparison, const struct view *view,
		    struct error *error)
{
	const struct profile *old = comparison->sides[OLD], *new = comparison->sides[NEW];
	const char *separator = "";

	(void)view;
	(void)error;
	fprintf(out, "{\"version\":%d,\"statistic\":\"%s\"", FORMAT_JSON_VERSION,
		statistic_name(comparison->statistic));
	write_real(out, "failAbovePercent",
		   comparison->threshold_percent >= 0 ? comparison->threshold_percent : NAN);
	fprintf(out, ",\"regressions\":%zu,\"paths\":[", comparison->regressions);
	for (size_t index = 1; index < new->path_count; index++) {
		const struct change *change = &comparison->changes[index];

		if (new->paths[index].hidden)
			continue;
		fprintf(out, "%s{\"id\":%zu,\"name\":", separator, index);
		json_text_write(out, new->paths[index].name);
		fprintf(out, ",\"parentId\":%u", new->paths[index].parent);
		json_write_kind_and_labels(out, &new->paths[index]);
		write_side(out, comparison, OLD, index);
		write_side(out, comparison, NEW, index);
		write_real(out, "perCallChangePercent", change->percent);
		write_real(out, "noisePercent", change->noise_percent);
		write_real(out, "netChangePercent",
			   percent_change(old->paths[index].values[METRIC_NET],
					  new->paths[index].values[METRIC_NET]));
		fprintf(out, ",\"verdict\":\"%s\",\"regression\":%s}",
			verdict_names[change->verdict], change->regression ? "true" : "false");
		separator = ",";
	}
	fputs("]}\n", out);
	return 0;
}
