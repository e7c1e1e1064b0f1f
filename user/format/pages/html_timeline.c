/* SPDX-License-Identifier: MIT */
#include "format/pages/html_timeline.h"

#include "profile/loss.h"
#include "profile/timeline.h"

#include <inttypes.h>

/* These are in the order in which profile.js expects them. */
static const enum metric entry_metrics[] = { METRIC_COUNT, METRIC_TOTAL, METRIC_NET,
					     METRIC_EXCLUSIVE, METRIC_MAX };

/*
 * An entry holds one path's values in one slice of time. To keep the page small, it is a run of
 * numbers with no brackets: the path, `entry_metrics`, the number of bins, the optional metrics
 * that are present, the untimed calls and the error if timing was sampled, and then the bins.
 */
static void write_entry(struct json_writer *json, const struct timeline_entry *entry,
			unsigned int present)
{
	const struct histogram *histogram = &entry->values.histogram;
	const quantity *values = entry->values.values;

	json_put_unsigned(json, NULL, entry->path);
	for (size_t index = 0; index < ARRAY_LENGTH(entry_metrics); index++)
		json_put_number(json, NULL, values[entry_metrics[index]]);
	json_put_unsigned(json, NULL, histogram->count);
	for (int metric = METRIC_FIRST_OPTIONAL; metric < METRIC_KINDS; metric++)
		if (present & METRIC_BIT(metric))
			json_put_number(json, NULL, path_value(&entry->values, metric));
	if (present & METRICS_SAMPLED) {
		json_put_number(json, NULL, values[METRIC_UNTIMED]);
		json_put_number(json, NULL, values[METRIC_ERROR]);
	}
	for (size_t bin = 0; bin < histogram->count; bin++) {
		json_put_unsigned(json, NULL, histogram->bins[bin].nanos);
		json_put_number(json, NULL, histogram->bins[bin].calls);
	}
}

/* `paths` is NULL for a timeline whose paths are not the profile's. */
static bool is_shown(const struct path *paths, uint32_t path)
{
	return path && !(paths && paths[path].hidden);
}

static void write_blames(struct json_writer *json, const struct path *paths,
			 const struct timeline *timeline, const struct slice_notes *notes)
{
	json_open_array(json, "blames");
	for (size_t index = 0; index < notes->blame_count && index < timeline_blames_max(timeline);
	     index++) {
		const struct slice_blame *blame = &notes->blames[index];

		if (!is_shown(paths, timeline_path(timeline, blame->path)))
			continue;
		json_open_array(json, NULL);
		json_put_unsigned(json, NULL, timeline_path(timeline, blame->path));
		json_put_string(json, NULL, blame->text->text);
		json_put_number(json, NULL, quantity_round(blame->nanos));
		json_close_array(json);
	}
	json_close_array(json);
}

/* An id is a text, because a script's numbers have only 53 bits. */
static void write_calls(struct json_writer *json, const struct path *paths,
			const struct timeline *timeline, const struct slice_notes *notes)
{
	char id[24];

	json_open_array(json, "calls");
	for (size_t index = 0; index < notes->call_count && index < timeline_calls_max(timeline);
	     index++) {
		const struct call *call = &notes->calls[index].call;
		uint32_t path = timeline_path(timeline, notes->calls[index].path);

		if (!is_shown(paths, path))
			continue;
		json_open_array(json, NULL);
		json_put_unsigned(json, NULL, path);
		json_put_millis(json, NULL, call->start_unix_nanos);
		json_put_number(json, NULL, call->duration_nanos);
		json_put_unsigned(json, NULL, call->tid);
		if (call->has_id) {
			snprintf(id, sizeof(id), "%" PRIu64, call->id);
			json_put_string(json, NULL, id);
		}
		json_close_array(json);
	}
	json_close_array(json);
}

static void write_slices(struct json_writer *json, const struct path *paths, unsigned int present,
			 const struct timeline *timeline)
{
	json_open_array(json, "slices");
	for (const struct timeline_slice *slice = timeline->slices;
	     slice < timeline->slices + timeline->count; slice++) {
		json_break_line(json);
		json_open_object(json, NULL);
		json_put_millis(json, "startMillis", slice->start_unix_nanos);
		json_put_millis(json, "endMillis", slice->end_unix_nanos);
		json_put_millis(json, "gapMillis", slice->gap_nanos);
		json_put_number(json, "windows", slice->windows);
		json_open_array(json, "entries");
		for (struct timeline_entry entry = { 0 }; timeline_next(timeline, slice, &entry);)
			if (is_shown(paths, entry.path))
				write_entry(json, &entry, present);
		json_close_array(json);
		write_blames(json, paths, timeline, &slice->notes);
		write_calls(json, paths, timeline, &slice->notes);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_annotation(struct json_writer *json, const struct annotation *annotation)
{
	json_open_object(json, NULL);
	json_put_string(json, "kind", annotation_kind_names[annotation->kind]);
	json_put_millis(json, "startMillis", annotation->start_unix_nanos);
	json_put_millis(json, "endMillis", annotation->end_unix_nanos);
	json_put_number(json, "count", annotation->count);
	if (annotation->kind == ANNOTATION_LOSS) {
		json_put_string(json, "text", loss_meaning(annotation->subject, false).text);
		json_put_string(json, "textOfOne", loss_meaning(annotation->subject, true).text);
	} else {
		json_put_string(json, "text", annotation->text);
	}
	json_put_string(json, "subject", annotation->subject);
	json_put_number(json, "amount", annotation->amount);
	json_close_object(json);
}

void html_timeline_write(struct json_writer *json, const struct profile *profile,
			 const struct view *view)
{
	write_slices(json, profile->paths, profile->metrics, view->timeline);
	if (view->fine) {
		json_open_object(json, "fine");
		json_put_string(json, "key", view->fine_key);
		write_slices(json, NULL, profile->metrics, view->fine);
		json_close_object(json);
	}
	json_open_array(json, "annotations");
	for (size_t index = 0; index < view->timeline->annotations.count; index++)
		write_annotation(json, &view->timeline->annotations.items[index]);
	json_close_array(json);
}
