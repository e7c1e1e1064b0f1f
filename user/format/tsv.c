/* SPDX-License-Identifier: MIT */
/* A row for each path. The first seven columns are those of MongoDB's tracing profiler. */
#include "base/text.h"
#include "format/format.h"

#include <inttypes.h>
#include <string.h>

/* A spreadsheet would run a formula, or read on to a closing quote; an apostrophe stops both. */
static void write_name(FILE *out, const char *name)
{
	char first = name[strspn(name, " ")];

	if (first && strchr("=+-@\"", first))
		putc('\'', out);
	text_write_visible(out, name, "");
}

static void write_header(FILE *out, const struct profile *profile, const struct view *view)
{
	fputs("id\tname\tparentId", out);
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if ((profile->metrics | METRICS_BASIC) & METRIC_BIT(metric))
			fprintf(out, "\t%s", metrics[metric].tsv_name);
	for (int percentile = 0; profile->has_histograms && percentile < PERCENTILE_KINDS;
	     percentile++)
		fprintf(out, "\t%s", percentiles[percentile].field);
	fputs(view->windowed ? "\twindow\n" : "\n", out);
}

int tsv_write(FILE *out, const struct profile *profile, const struct view *view,
	      struct error *error)
{
	(void)error;
	if (!view->continued)
		write_header(out, profile, view);
	for (size_t index = 1; index < profile->path_count; index++) {
		const struct path *path = &profile->paths[index];

		if (path->hidden)
			continue;
		fprintf(out, "%zu\t", index);
		write_name(out, path->name);
		fprintf(out, "\t%u", path->parent);
		for (int metric = 0; metric < METRIC_KINDS; metric++)
			if ((profile->metrics | METRICS_BASIC) & METRIC_BIT(metric))
				fprintf(out, "\t%s", quantity_exact(path->values[metric]).text);
		for (int percentile = 0; profile->has_histograms && percentile < PERCENTILE_KINDS;
		     percentile++)
			fprintf(out, "\t%s",
				quantity_exact(path_percentile(path, percentile)).text);
		if (view->windowed)
			fprintf(out, "\t%" PRId64, profile->window.index);
		putc('\n', out);
	}
	return 0;
}
