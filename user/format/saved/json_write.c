/* SPDX-License-Identifier: MIT */
#include "format/saved/json_write.h"

#include "explain/findings/findings.h"
#include "format/saved/json_notes.h"
#include "format/saved/json_sources.h"
#include "profile/estimate.h"
#include "profile/overhead.h"

static void write_window(struct json_writer *json, const struct window *window)
{
	json_open_object(json, "window");
	json_put_number(json, "index", window->index);
	json_put_number(json, "startUnixNanos", window->start_unix_nanos);
	json_put_number(json, "durationNanos", window->duration_nanos);
	if (window->merged > 1)
		json_put_number(json, "merged", window->merged);
	json_close_object(json);
}

void json_write_span_costs(struct json_writer *json, const struct calibration *calibration)
{
	json_put_fixed(json, "cyclesPerSecond", calibration->cycles_per_second, 0);
	json_put_fixed(json, "narrowNanos", calibration->narrow_nanos, 2);
	json_put_fixed(json, "wideNanos", calibration->wide_nanos, 2);
	json_put_fixed(json, "trapNanos", calibration->trap_nanos, 0);
}

static void write_metadata(struct json_writer *json, const struct profile *profile)
{
	json_put_number(json, "version", FORMAT_JSON_VERSION);
	if (profile->pid)
		json_put_number(json, "pid", profile->pid);
	if (profile->command)
		json_put_string(json, "command", profile->command);
	if (profile->window.merged)
		write_window(json, &profile->window);
	if (profile->calibration.cycles_per_second > 0) {
		json_open_object(json, "calibration");
		json_write_span_costs(json, &profile->calibration);
		if (profile->calibration.untimed_nanos > 0)
			json_put_fixed(json, "untimedNanos", profile->calibration.untimed_nanos, 2);
		json_close_object(json);
	}
	if (profile->divisor != 1)
		json_put_number(json, "normalizedBy", profile->divisor);
	if (profile->has_only_marked_waits)
		json_put_bool(json, "onlyMarkedWaits", true);
	json_write_modules(json, profile);
	json_open_object(json, "losses");
	for (size_t index = 0; index < profile->loss_count; index++)
		json_put_number(json, profile->losses[index].cause, profile->losses[index].count);
	json_close_object(json);
}

static void write_durations(struct json_writer *json, const struct path *path)
{
	for (int percentile = 0; percentile < PERCENTILE_KINDS; percentile++)
		json_put_number(json, percentiles[percentile].field,
				path_percentile(path, percentile));
	json_open_array(json, "histogram");
	for (size_t index = 0; index < path->histogram.count; index++) {
		json_open_array(json, NULL);
		json_put_unsigned(json, NULL, path->histogram.bins[index].nanos);
		json_put_number(json, NULL, path->histogram.bins[index].calls);
		json_close_array(json);
	}
	json_close_array(json);
}

static void write_span(struct json_writer *json, const struct profile *profile, size_t index)
{
	const struct path *path = &profile->paths[index];

	json_open_object(json, NULL);
	json_put_unsigned(json, "id", index);
	json_put_string(json, "name", path->name);
	json_put_unsigned(json, "parentId", path->parent);
	json_write_kind_and_labels(json, path);
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if ((profile->metrics | METRICS_BASIC) & METRIC_BIT(metric))
			json_put_number(json, metrics[metric].json_name, path_value(path, metric));
	if (profile->has_histograms)
		write_durations(json, path);
	if (profile->calibration.cycles_per_second > 0 && overhead_is_high(path))
		json_put_bool(json, "highOverhead", true);
	if (path_is_sampled(path))
		json_put_bool(json, "sampled", true);
	if (estimate_is_doubtful(path, profile->divisor))
		json_put_bool(json, "errorMayBeLow", true);
	json_write_notes(json, profile, path->notes);
	json_write_source(json, path);
	json_close_object(json);
}

/* A window that has no slow calls has no such array. */
static void write_slow_calls(struct json_writer *json, const struct profile *profile)
{
	size_t written = 0;

	for (size_t index = 1; index < profile->path_count; index++) {
		const struct notes *notes =
			profile->paths[index].hidden ? NULL : profile->paths[index].notes;

		for (size_t call = 0; notes && call < notes->slow_count; call++) {
			if (written++ == 0)
				json_open_array(json, "slowCalls");
			json_write_slow_call(json, notes->slow_calls[call], index);
		}
	}
	if (written)
		json_close_array(json);
}

static void write_finding(struct json_writer *json, const struct finding *finding)
{
	json_open_object(json, NULL);
	json_put_string(json, "span", finding->span.text);
	json_put_string(json, "cause", finding->cause);
	json_put_number(json, "nanos", quantity_round(finding->nanos));
	json_put_fixed(json, "share", finding->share, 3);
	json_put_fixed(json, "unexplainedShare", finding->unexplained_share, 3);
	json_write_culprit(json, &finding->culprit);
	if (finding->gain.now_nanos > 0) {
		json_open_object(json, "gain");
		json_put_string(json, "percentile", percentiles[finding->gain.percentile].name);
		json_put_number(json, "nowNanos", quantity_round(finding->gain.now_nanos));
		json_put_number(json, "predictedNanos",
				quantity_round(finding->gain.predicted_nanos));
		json_close_object(json);
	}
	json_put_string(json, "text", finding->text.text);
	json_close_object(json);
}

static void write_findings(struct json_writer *json, const struct findings *findings)
{
	json_open_array(json, "findings");
	for (size_t index = 0; index < findings->count; index++)
		write_finding(json, &findings->items[index]);
	json_close_array(json);
}

int json_write(FILE *out, const struct profile *profile, const struct view *view,
	       struct error *error)
{
	struct json_writer json = { .out = out };

	(void)error;
	json_open_object(&json, NULL);
	write_metadata(&json, profile);
	json_open_array(&json, "spans");
	for (size_t index = 1; index < profile->path_count; index++)
		if (!profile->paths[index].hidden)
			write_span(&json, profile, index);
	json_close_array(&json);
	write_slow_calls(&json, profile);
	if (view && view->findings)
		write_findings(&json, view->findings);
	json_close_object(&json);
	putc('\n', out);
	return 0;
}
