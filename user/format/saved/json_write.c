/* SPDX-License-Identifier: MIT */
/* Windowed JSON: one object on one line. docs/formats.md describes each field. */
#include "format/format.h"
#include "format/json_text.h"
#include "format/saved/json_notes.h"
#include "profile/estimate.h"
#include "profile/overhead.h"

#include <inttypes.h>

static void write_metadata(FILE *out, const struct profile *profile)
{
	const struct calibration *calibration = &profile->calibration;

	fprintf(out, "{\"version\":%d", FORMAT_JSON_VERSION);
	if (profile->pid)
		json_write_field(out, "pid", profile->pid);
	if (profile->command) {
		fputs(",\"command\":", out);
		json_text_write(out, profile->command);
	}
	if (profile->window.merged) {
		fprintf(out, ",\"window\":{\"index\":%" PRId64, profile->window.index);
		json_write_field(out, "startUnixNanos", profile->window.start_unix_nanos);
		json_write_field(out, "durationNanos", profile->window.duration_nanos);
		if (profile->window.merged > 1)
			json_write_field(out, "merged", profile->window.merged);
		putc('}', out);
	}
	if (calibration->cycles_per_second > 0)
		fprintf(out,
			",\"calibration\":{\"cyclesPerSecond\":%.0f,\"narrowNanos\":%.2f,\"wideNanos\":%.2f,\"trapNanos\":%.0f",
			calibration->cycles_per_second, calibration->narrow_nanos,
			calibration->wide_nanos, calibration->trap_nanos);
	if (calibration->cycles_per_second > 0 && calibration->untimed_nanos > 0)
		fprintf(out, ",\"untimedNanos\":%.2f", calibration->untimed_nanos);
	fputs(calibration->cycles_per_second > 0 ? "}" : "", out);
	if (profile->divisor != 1)
		json_write_field(out, "normalizedBy", profile->divisor);
	fputs(",\"losses\":{", out);
	for (size_t index = 0; index < profile->loss_count; index++) {
		fputs(index ? "," : "", out);
		json_text_write(out, profile->losses[index].cause);
		fprintf(out, ":%s", quantity_exact(profile->losses[index].count).text);
	}
	putc('}', out);
}

static void write_durations(FILE *out, const struct path *path)
{
	for (int percentile = 0; percentile < PERCENTILE_KINDS; percentile++)
		json_write_field(out, percentiles[percentile].field,
				 path_percentile(path, percentile));
	fputs(",\"histogram\":[", out);
	for (size_t index = 0; index < path->histogram.count; index++) {
		const struct histogram_bin *bin = &path->histogram.bins[index];

		fprintf(out, "%s[%" PRIu64 ",%s]", index ? "," : "", bin->nanos,
			quantity_exact(bin->calls).text);
	}
	putc(']', out);
}

static void write_span(FILE *out, const struct profile *profile, size_t index)
{
	const struct path *path = &profile->paths[index];

	fprintf(out, "{\"id\":%zu,\"name\":", index);
	json_text_write(out, path->name);
	json_write_field(out, "parentId", path->parent);
	json_write_kind_and_labels(out, path);
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if ((profile->metrics | METRICS_BASIC) & METRIC_BIT(metric))
			json_write_field(out, metrics[metric].json_name, path->values[metric]);
	if (profile->has_histograms)
		write_durations(out, path);
	if (profile->calibration.cycles_per_second > 0 && overhead_is_high(path))
		fputs(",\"highOverhead\":true", out);
	if (path_is_sampled(path))
		fputs(",\"sampled\":true", out);
	if (estimate_is_doubtful(path, profile->divisor))
		fputs(",\"errorMayBeLow\":true", out);
	json_write_notes(out, profile, path->notes);
	putc('}', out);
}

static void write_slow_calls(FILE *out, const struct profile *profile)
{
	bool any = false;

	for (size_t index = 1; index < profile->path_count; index++) {
		const struct notes *notes =
			profile->paths[index].hidden ? NULL : profile->paths[index].notes;

		for (size_t call = 0; notes && call < notes->slow_count; call++) {
			fputs(any ? "," : ",\"slowCalls\":[", out);
			json_write_slow_call(out, notes->slow_calls[call], index);
			any = true;
		}
	}
	fputs(any ? "]" : "", out);
}

int json_write(FILE *out, const struct profile *profile, const struct view *view,
	       struct error *error)
{
	const char *separator = "";

	(void)view;
	(void)error;
	write_metadata(out, profile);
	fputs(",\"spans\":[", out);
	for (size_t index = 1; index < profile->path_count; index++) {
		if (profile->paths[index].hidden)
			continue;
		fputs(separator, out);
		write_span(out, profile, index);
		separator = ",";
	}
	putc(']', out);
	write_slow_calls(out, profile);
	fputs("}\n", out);
	return 0;
}
