/* SPDX-License-Identifier: MIT */
/* One page that needs nothing else. The scripts in assets/viewer draw it from embedded JSON. */
#include "base/embed.h"
#include "explain/caption.h"
#include "format/format.h"
#include "format/json_text.h"
#include "format/names.h"
#include "format/pages/html_calls.h"
#include "profile/estimate.h"
#include "profile/timeline.h"

#include <inttypes.h>
#include <string.h>

EMBED_TEXT(viewer_page, "user/format/pages/assets/viewer/page.html");
EMBED_TEXT(viewer_style, "user/format/pages/assets/viewer/page.css");
EMBED_TEXT(viewer_model, "user/format/pages/assets/viewer/model.js");
EMBED_TEXT(viewer_flame, "user/format/pages/assets/viewer/flame.js");
EMBED_TEXT(viewer_table, "user/format/pages/assets/viewer/table.js");
EMBED_TEXT(viewer_timeline, "user/format/pages/assets/viewer/timeline.js");
EMBED_TEXT(viewer_calls, "user/format/pages/assets/viewer/calls.js");
EMBED_TEXT(viewer_main, "user/format/pages/assets/viewer/main.js");

/* The order in which the script expects them. */
static const enum metric entry_metrics[] = { METRIC_COUNT, METRIC_TOTAL, METRIC_NET,
					     METRIC_EXCLUSIVE, METRIC_MAX };

/* Flat: the path, its metrics, its number of bins, the optional metrics, if sampled its untimed
 * calls and its error, then the bins. */
static void write_entry(FILE *out, const struct timeline_entry *entry, unsigned int present)
{
	const struct histogram *histogram = &entry->values.histogram;

	fprintf(out, "%u", entry->path);
	for (size_t index = 0; index < ARRAY_LENGTH(entry_metrics); index++) {
		putc_unlocked(',', out);
		fputs_unlocked(quantity_exact(entry->values.values[entry_metrics[index]]).text,
			       out);
	}
	fprintf(out, ",%zu", histogram->count);
	for (int metric = METRIC_FIRST_OPTIONAL; metric < METRIC_KINDS; metric++)
		if (present & METRIC_BIT(metric))
			fprintf(out, ",%s", quantity_exact(entry->values.values[metric]).text);
	for (int metric = METRIC_UNTIMED; (present & METRICS_SAMPLED) && metric <= METRIC_ERROR;
	     metric++)
		fprintf(out, ",%s", quantity_exact(entry->values.values[metric]).text);
	for (size_t bin = 0; bin < histogram->count; bin++)
		fprintf(out, ",%" PRIu64 ",%s", histogram->bins[bin].nanos,
			quantity_exact(histogram->bins[bin].calls).text);
}

static void write_slices(FILE *out, const struct profile *profile, const struct timeline *timeline)
{
	fputs(",\"slices\":[", out);
	for (size_t index = 0; index < timeline->count; index++) {
		const struct timeline_slice *slice = &timeline->slices[index];
		const char *separator = "";

		fprintf(out,
			"%s\n{\"startMillis\":%.3Lf,\"endMillis\":%.3Lf,\"windows\":%" PRId64
			",\"entries\":[",
			index ? "," : "", (quantity)slice->start_unix_nanos / NANOS_PER_MILLI,
			(quantity)slice->end_unix_nanos / NANOS_PER_MILLI, slice->windows);
		for (size_t entry = 0; entry < slice->entries.count; entry++) {
			if (!slice->entries.items[entry].path ||
			    profile->paths[slice->entries.items[entry].path].hidden)
				continue;
			fputs(separator, out);
			write_entry(out, &slice->entries.items[entry], profile->metrics);
			separator = ",";
		}
		fputs("]}", out);
	}
	putc(']', out);
}

/* Name 0 is the root's, and marks a path that is hidden. */
static void write_tree(FILE *out, const struct profile *profile, const struct name_table *names)
{
	fputs(",\"names\":[\"all\"", out);
	for (size_t number = 1; number <= names->count; number++) {
		putc(',', out);
		json_text_write(out, names->names[number]);
	}
	fputs("],\"nameOf\":[0", out);
	for (size_t index = 1; index < profile->path_count; index++)
		fprintf(out, ",%u", names->numbers[index]);
	fputs("],\"parentOf\":[0", out);
	for (size_t index = 1; index < profile->path_count; index++)
		fprintf(out, ",%u", profile->paths[index].parent);
	fputs("],\"records\":[0", out);
	for (size_t index = 1; index < profile->path_count; index++)
		if (profile->paths[index].kind == PATH_RECORD)
			fprintf(out, ",%zu", index);
	putc(']', out);
}

static void write_optional_metrics(FILE *out, unsigned int present)
{
	const char *separator = "";

	fputs(",\"optional\":[", out);
	for (int metric = METRIC_FIRST_OPTIONAL; metric < METRIC_KINDS; metric++) {
		if (!(present & METRIC_BIT(metric)))
			continue;
		fprintf(out, "%s{\"name\":\"%s\",\"title\":\"%s\",\"unit\":\"%s\",\"isLevel\":%s}",
			separator, metrics[metric].option_name,
			metrics[metric].title ? metrics[metric].title : "",
			unit_names[metrics[metric].unit],
			metrics[metric].kind == METRIC_LEVEL ? "true" : "false");
		separator = ",";
	}
	putc(']', out);
}

static void write_estimates(FILE *out, const struct profile *profile)
{
	if (!(profile->metrics & METRICS_SAMPLED))
		return;
	fputs(",\"estimates\":{\"caption\":", out);
	json_text_write(out, caption_of_estimates(profile).text);
	fputs(",\"doubtful\":[0", out);
	for (size_t index = 1; index < profile->path_count; index++)
		if (estimate_is_doubtful(&profile->paths[index], profile->divisor))
			fprintf(out, ",%zu", index);
	fputs("]}", out);
}

static int write_data(FILE *out, const struct profile *profile, const struct view *view,
		      const struct name_table *names, struct error *error)
{
	const struct calibration *calibration = &profile->calibration;

	fputs("{\"title\":", out);
	json_text_write(out, caption_of(profile, false).text);
	fprintf(out, ",\"metric\":\"%s\",\"divisor\":%s,\"losses\":[",
		metrics[view->metric].option_name, quantity_exact(view->divisor).text);
	for (size_t index = 0; index < profile->loss_count; index++) {
		fputs(index ? "," : "", out);
		json_text_write(out, caption_of_loss(&profile->losses[index]).text);
	}
	fprintf(out,
		"],\"calibration\":{\"cyclesPerSecond\":%.0f,\"narrowNanos\":%.2f,\"wideNanos\":%.2f,\"trapNanos\":%.0f}",
		calibration->cycles_per_second, calibration->narrow_nanos, calibration->wide_nanos,
		calibration->trap_nanos);
	write_optional_metrics(out, profile->metrics);
	write_estimates(out, profile);
	write_tree(out, profile, names);
	write_slices(out, profile, view->timeline);
	fprintf(out, ",\"waitsNanos\":%s", quantity_exact(profile->waits_nanos).text);
	if (html_calls_write(out, profile, view->findings, error))
		return -1;
	putc('}', out);
	return 0;
}

/* Copies the page up to a marker, and returns what follows it. */
static const char *write_until(FILE *out, const char *page, const char *marker)
{
	const char *place = strstr(page, marker);

	fwrite(page, 1, (size_t)(place - page), out);
	return place + strlen(marker);
}

int html_write(FILE *out, const struct profile *profile, const struct view *view,
	       struct error *error)
{
	const char *const scripts[] = { viewer_model,	 viewer_flame, viewer_table,
					viewer_timeline, viewer_calls, viewer_main };
	const char *page = viewer_page;
	struct name_table names;
	int result;

	if (name_table_build(&names, profile, true, error))
		return -1;
	page = write_until(out, page, "/* STYLE */");
	fputs(viewer_style, out);
	page = write_until(out, page, "<!-- CONTROLS -->");
	fputs(view->controls ? view->controls : "", out);
	page = write_until(out, page, "/* DATA */");
	result = write_data(out, profile, view, &names, error);
	page = write_until(out, page, "/* SCRIPTS */");
	for (size_t index = 0; index < ARRAY_LENGTH(scripts); index++)
		fputs(scripts[index], out);
	fputs(page, out);
	name_table_release(&names);
	return result;
}
