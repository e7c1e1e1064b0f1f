/* SPDX-License-Identifier: MIT */
#include "format/text/tsv.h"

#include "base/text.h"
#include "explain/caption.h"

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

/* Windows that follow each other share a heading, so they have these columns in any case. */
static bool has_kinds_or_labels(const struct profile *profile, const struct view *view)
{
	for (size_t index = 1; index < profile->path_count; index++)
		if (profile->paths[index].kind != PATH_SPAN || profile->paths[index].labels)
			return true;
	return view->windowed;
}

static void write_blame(FILE *out, const struct path *path)
{
	const struct blame *blame =
		path->notes && path->notes->blocked_by.count ? path->notes->blocked_by.items : NULL;

	putc('\t', out);
	write_name(out, blame ? blame_spell(blame).text : "");
	fprintf(out, "\t%s", quantity_exact(blame ? blame->nanos : 0).text);
}

static void write_header(FILE *out, const struct profile *profile, const struct view *view,
			 bool kinds)
{
	fputs("id\tname\tparentId", out);
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if ((profile->metrics | METRICS_BASIC) & METRIC_BIT(metric))
			fprintf(out, "\t%s", metrics[metric].tsv_name);
	for (int percentile = 0; profile->has_histograms && percentile < PERCENTILE_KINDS;
	     percentile++)
		fprintf(out, "\t%s", percentiles[percentile].field);
	fputs(profile->metrics & METRICS_SCHED ? "\tblockedBy\tblockedByNanos" : "", out);
	fputs(kinds ? "\tkind\tlabels" : "", out);
	fputs(view->windowed ? "\twindow\n" : "\n", out);
}

int tsv_write(FILE *out, const struct profile *profile, const struct view *view,
	      struct error *error)
{
	bool kinds = has_kinds_or_labels(profile, view);

	(void)error;
	if (!view->continued)
		write_header(out, profile, view, kinds);
	for (size_t index = 1; index < profile->path_count; index++) {
		const struct path *path = &profile->paths[index];

		if (path->hidden)
			continue;
		fprintf(out, "%zu\t", index);
		write_name(out, path->name);
		fprintf(out, "\t%u", path->parent);
		for (int metric = 0; metric < METRIC_KINDS; metric++)
			if ((profile->metrics | METRICS_BASIC) & METRIC_BIT(metric))
				fprintf(out, "\t%s", quantity_exact(path_value(path, metric)).text);
		for (int percentile = 0; profile->has_histograms && percentile < PERCENTILE_KINDS;
		     percentile++)
			fprintf(out, "\t%s",
				quantity_exact(path_percentile(path, percentile)).text);
		if (profile->metrics & METRICS_SCHED)
			write_blame(out, path);
		if (kinds) {
			fprintf(out, "\t%s\t", path_kind_names[path->kind]);
			write_name(out, caption_of_labels(path->labels).text);
		}
		if (view->windowed)
			fprintf(out, "\t%" PRId64, profile->window.index);
		putc('\n', out);
	}
	return 0;
}
