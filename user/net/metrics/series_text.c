/* SPDX-License-Identifier: MIT */
#include "net/metrics/series_text.h"

#include <inttypes.h>

#define PIECE_BYTES 32768
/* Prometheus looks no further back for the sample before. */
#define SCRAPE_GAP_NANOS_MAX (300 * NANOS_PER_SECOND)
#define HISTOGRAM "spanbpf_span_duration_seconds"

struct series_text {
	/* What is written next: a column, or one past the last for the histograms; and a path. */
	size_t column, next;
	struct blob_builder piece;
	struct exposition exposition; /* writes into `piece` */
	char (*targets)[TARGET_NAME_BYTES];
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

/* The `call` label of the exemplar is a parameter of the agent's page. */
static void write_histogram(struct series_text *text, const struct path_series *path)
{
	const struct call *call = &path->durations.exemplar;
	struct histogram_sample sample = { &path->durations, value_of(path, METRIC_TOTAL), "" };

	if (call->start_unix_nanos && text->exposition.syntax != SYNTAX_TEXT)
		snprintf(sample.exemplar_labels, sizeof(sample.exemplar_labels),
			 "call=\"%s:%" PRId64 ":%u\"", text->targets[path->target],
			 (int64_t)((call->start_unix_nanos + call->duration_nanos) / 1000),
			 call->tid);
	exposition_histogram(&text->exposition, HISTOGRAM, path->labels->bytes, &sample);
}

void series_write_targets(struct exposition *out, const struct series *series)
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
		for (int loss = 0; loss < LOSS_CAUSES; loss++) {
			snprintf(cause, sizeof(cause), "cause=\"%s\"", loss_name(loss));
			exposition_sample(out, "spanbpf_losses_total", targets[index].label, cause,
					  targets[index].losses[loss]);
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

/* Notes the scrape. Returns the serial from which paths are new to this client. */
static uint64_t note_scrape(struct series *series, uint64_t client, int64_t now_nanos)
{
	struct scraper *own = series->scrapers;
	uint64_t first_new;

	for (struct scraper *each = own; each < series->scrapers + SCRAPERS_MAX; each++)
		if (each->key == client || (own->key != client && each->nanos < own->nanos))
			own = each;
	first_new = own->key == client && now_nanos - own->nanos <= SCRAPE_GAP_NANOS_MAX
			    ? own->admitted
			    : series->admitted;
	*own = (struct scraper){ client, series->admitted, now_nanos };
	return first_new;
}

/* rate() and increase() see a counter's first rise only if they have a sample from before it. */
static void show_at_zero(struct path_series *path)
{
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if (metrics[metric].kind != METRIC_LEVEL)
			path->values[metric] = 0;
	path->durations = (struct durations){ 0 };
}

struct series_text *series_text_new(struct series *series, enum syntax syntax, uint64_t client,
				    int64_t now_nanos, struct error *error)
{
	struct series_text *text =
		calloc(1, sizeof(*text) + series->paths.count * sizeof(*text->paths));
	uint64_t first_new = note_scrape(series, client, now_nanos);

	if (text)
		text->targets = calloc(series->targets.count + 1, sizeof(*text->targets));
	if (!text || !text->targets || !blob_stream(&text->piece, error)) {
		series_text_free(text);
		(void)error_no_memory(error);
		return NULL;
	}
	text->exposition = (struct exposition){ .out = text->piece.stream, .syntax = syntax };
	for (size_t index = 0; index < series->targets.count; index++)
		memcpy(text->targets[index], series->targets.items[index].name, TARGET_NAME_BYTES);
	for (; text->count < series->paths.count; text->count++) {
		struct path_series *path = &text->paths[text->count],
				   *own = &series->paths.items[text->count];

		*path = *own;
		if (path->serial >= first_new)
			show_at_zero(path);
		else
			own->durations.is_exemplar_shown |= syntax != SYNTAX_TEXT;
		blob_hold(path->labels);
		blob_hold(path->durations.native);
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
	blob_finish(&text->exposition.family.bytes, -1, &ignored);
	while (text->count) {
		blob_drop(text->paths[--text->count].labels);
		blob_drop(text->paths[text->count].durations.native);
	}
	free(text->targets);
	free(text);
}

/* One path's part of one family. */
static void write_next(struct series_text *text)
{
	const struct series_column *column =
		text->column < series_column_count ? &series_columns[text->column] : NULL;
	const struct path_series *path = text->next < text->count ? &text->paths[text->next] : NULL;
	struct exposition *out = &text->exposition;

	if (!text->next && !column)
		exposition_family(out, HISTOGRAM, "How long calls took, as measured.");
	if (!text->next && column && column->help)
		exposition_family(out, column->name, column->help);
	if (path && !column && (path->columns & SERIES_HISTOGRAM))
		write_histogram(text, path);
	if (path && column && (path->columns & METRIC_BIT(column->metric)))
		exposition_sample(out, column->name, path->labels->bytes, column->label,
				  value_of(path, column->metric));
	text->next = path ? text->next + 1 : 0;
	text->column += !path;
	if (!column && !path)
		text->piece.failed |= exposition_finish(out, true) != 0;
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
