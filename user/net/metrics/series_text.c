/* SPDX-License-Identifier: MIT */
#include "net/metrics/series_text.h"

#include "net/metrics/exposition.h"

#define PIECE_BYTES 32768
#define HISTOGRAM "spanbpf_span_duration_seconds"

struct series_text {
	/* What is written next: a column, or one past the last for the histograms; and a path. */
	size_t column, next;
	struct blob_builder piece;
	size_t given; /* how many bytes of `piece` have been read */
	size_t count;
	struct path_series paths[];
};

static double value_of(const struct path_series *path, enum metric metric)
{
	if (metrics[metric].kind == METRIC_SPREAD)
		return path->values[metric] / NANOS_PER_SECOND / NANOS_PER_SECOND;
	return metrics[metric].unit == UNIT_NANOS ? path->values[metric] / NANOS_PER_SECOND
						  : path->values[metric];
}

static void write_histogram(FILE *out, const struct path_series *path)
{
	double calls = 0;

	for (size_t bound = 0; bound <= SERIES_BOUNDS; bound++) {
		calls += path->buckets[bound];
		exposition_sample(
			out, HISTOGRAM "_bucket", path->labels->bytes,
			bound < SERIES_BOUNDS ? series_bounds[bound].label : "le=\"+Inf\"", calls);
	}
	exposition_sample(out, HISTOGRAM "_sum", path->labels->bytes, "",
			  path->values[METRIC_TOTAL] / NANOS_PER_SECOND);
	exposition_sample(out, HISTOGRAM "_count", path->labels->bytes, "", calls);
}

void series_write_targets(FILE *out, const struct series *series)
{
	const struct target_series *targets = series->targets.items;
	size_t count = series->targets.count;
	char cause[64];

	exposition_family(out, "spanbpf_windows_total", "Windows that have ended.");
	for (size_t index = 0; index < count; index++)
		exposition_sample(out, "spanbpf_windows_total", targets[index].label, "",
				  (double)targets[index].windows);
	exposition_family(out, "spanbpf_overhead_seconds_total",
			  "What timing its spans has cost the target.");
	for (size_t index = 0; index < count; index++)
		exposition_sample(out, "spanbpf_overhead_seconds_total", targets[index].label, "",
				  targets[index].overhead_nanos / NANOS_PER_SECOND);
	exposition_family(out, "spanbpf_paths_over_cap",
			  "Paths of the last window that went to [other], for want of series.");
	for (size_t index = 0; index < count; index++)
		exposition_sample(out, "spanbpf_paths_over_cap", targets[index].label, "",
				  (double)targets[index].paths_over_cap);
	exposition_family(out, "spanbpf_losses_total", "What the profiler has dropped, by cause.");
	for (size_t index = 0; index < count; index++) {
		for (size_t loss = 0;
		     targets[index].losses && loss < targets[index].losses->loss_count; loss++) {
			snprintf(cause, sizeof(cause), "cause=\"%s\"",
				 targets[index].losses->losses[loss].cause);
			exposition_sample(out, "spanbpf_losses_total", targets[index].label, cause,
					  (double)targets[index].losses->losses[loss].count);
		}
	}
}

/* A gauge shows the last window, so it falls to 0 once its target stops sending windows. */
static void drop_old_levels(struct path_series *path, const struct target_series *target,
			    int64_t now_nanos)
{
	if (path->window == target->windows && now_nanos <= target->fresh_until_nanos)
		return;
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if (metrics[metric].kind == METRIC_LEVEL)
			path->values[metric] = 0;
}

struct series_text *series_text_new(const struct series *series, int64_t now_nanos,
				    struct error *error)
{
	struct series_text *text =
		calloc(1, sizeof(*text) + series->paths.count * sizeof(*text->paths));

	if (!text || !blob_stream(&text->piece, error)) {
		free(text);
		(void)error_no_memory(error);
		return NULL;
	}
	for (; text->count < series->paths.count; text->count++) {
		struct path_series *path = &text->paths[text->count];

		*path = series->paths.items[text->count];
		blob_hold(path->labels);
		drop_old_levels(path, &series->targets.items[path->target], now_nanos);
	}
	return text;
}

size_t series_text_bytes(const struct series_text *text)
{
	return text ? text->count * sizeof(*text->paths) : 0;
}

void series_text_free(struct series_text *text)
{
	struct error ignored;

	if (!text)
		return;
	blob_finish(&text->piece, -1, &ignored);
	while (text->count)
		blob_drop(text->paths[--text->count].labels);
	free(text);
}

/* One path's part of one family. */
static void write_next(struct series_text *text)
{
	const struct series_column *column =
		text->column < series_column_count ? &series_columns[text->column] : NULL;
	const struct path_series *path = text->next < text->count ? &text->paths[text->next] : NULL;
	FILE *out = text->piece.stream;

	if (!text->next && !column)
		exposition_family(out, HISTOGRAM, "How long calls took, as measured.");
	if (!text->next && column && column->help)
		exposition_family(out, column->name, column->help);
	if (path && !column && (path->columns & SERIES_HISTOGRAM))
		write_histogram(out, path);
	if (path && column && (path->columns & METRIC_BIT(column->metric)))
		exposition_sample(out, column->name, path->labels->bytes, column->label,
				  value_of(path, column->metric));
	text->next = path ? text->next + 1 : 0;
	text->column += !path;
}

static size_t bytes_left(const struct series_text *text)
{
	return text->piece.blob ? text->piece.blob->size - text->given : 0;
}

ssize_t series_text_read(struct series_text *text, char *bytes, size_t size)
{
	if (!bytes_left(text)) {
		if (text->piece.blob)
			text->piece.blob->size = text->given = 0;
		while (text->column <= series_column_count && bytes_left(text) < PIECE_BYTES)
			write_next(text);
		fflush(text->piece.stream);
	}
	if (text->piece.failed)
		return -1;
	if (size > bytes_left(text))
		size = bytes_left(text);
	if (size)
		memcpy(bytes, text->piece.blob->bytes + text->given, size);
	text->given += size;
	return (ssize_t)size;
}
