/* SPDX-License-Identifier: MIT */
#include "format/read/json_spans.h"

#include "base/array.h"
#include "format/read/json_field.h"
#include "format/saved/json_notes.h"

#include <inttypes.h>
#include <stdlib.h>

#define REMEDY "correct it, or save the profile again"

struct span {
	struct path values; /* only the values, the histogram and the notes */
	struct path_identity identity;
	int64_t id, parent_id;
	size_t parent_line;
	json_t *name;
	uint32_t place; /* in the profile; 0 while its parent is not there */
	uint32_t waiting_child;
};

struct loose_call {
	struct slow_call *slow;
	int64_t span_id;
	size_t line;
};

/* Span 0 is not used, so that an index of 0 means none. */
struct span_list {
	struct span *spans;
	size_t count, capacity;
	struct key_table by_id;
};

static int read_histogram(const json_t *bins, struct histogram *histogram, struct error *error)
{
	if (!json_is_array(bins))
		return json_field_wrong_type(bins, "histogram", "an array", error);
	for (size_t index = 0; index < json_array_size(bins); index++) {
		const json_t *bin = json_array_get(bins, index);
		quantity nanos, calls;

		if (json_array_size(bin) != 2)
			return error_set(
				error,
				"\"histogram\" must hold [nanoseconds, calls] pairs; " REMEDY);
		if (json_field_number(json_array_get(bin, 0), "histogram", 0, &nanos, error) ||
		    json_field_number(json_array_get(bin, 1), "histogram", 0, &calls, error) ||
		    histogram_add(histogram, nanos, (double)calls, error))
			return -1;
	}
	return 0;
}

/* On failure, `*field` is the one at fault. */
static int read_fields(const json_t *object, struct span *span, struct profile *profile,
		       const char **field, struct error *error)
{
	json_t *value;
	quantity id, parent_id;

	*field = "id";
	if (!json_is_object(object))
		return error_set(error, "\"spans\" must hold objects; " REMEDY);
	if (json_field_number(json_object_get(object, *field), *field, JSON_WHOLE, &id, error))
		return -1;
	if (id == 0)
		return error_set(error,
				 "\"id\" is 0, which is the root's; number the spans from 1");
	*field = "parentId";
	if (json_field_number(json_object_get(object, *field), *field, JSON_WHOLE, &parent_id,
			      error))
		return -1;
	span->id = (int64_t)id;
	span->parent_id = (int64_t)parent_id;
	value = json_object_get(object, *field = "name");
	if (!json_is_string(value))
		return json_field_wrong_type(value, *field, "a string", error);
	span->name = json_incref(value);
	span->identity.bytes = json_string_value(value);
	span->identity.length = json_string_length(value);
	if (json_read_kind_and_labels(object, &span->identity, field, error) ||
	    json_read_notes(object, &span->values.notes, field, error))
		return -1;
	for (int metric = 0; metric < METRIC_KINDS; metric++) {
		unsigned int rules = (METRICS_BASIC & METRIC_BIT(metric) ? 0 : JSON_OPTIONAL) |
				     (metrics[metric].may_be_negative ? JSON_SIGNED : 0);

		value = json_object_get(object, *field = metrics[metric].json_name);
		if (json_field_number(value, *field, rules, &span->values.values[metric], error))
			return -1;
		profile->metrics |= value ? METRIC_BIT(metric) : 0;
	}
	value = json_object_get(object, *field = "histogram");
	profile->has_histograms |= value != NULL;
	return value ? read_histogram(value, &span->values.histogram, error) : 0;
}

static int read_span(struct json_stream *stream, struct span_list *list, struct profile *profile,
		     struct error *error)
{
	const char *field = "id";
	struct span *span;
	json_t *object;
	int result;

	if (list->count > PROFILE_PATHS_MAX)
		return error_set(error, "line %zu: more than %u spans in one window; split it",
				 stream->input->line, PROFILE_PATHS_MAX);
	if (array_reserve(list->spans, list->capacity, list->count + 1, error))
		return -1;
	object = json_stream_value(stream, error);
	if (!object)
		return -1;
	span = &list->spans[list->count++];
	result = read_fields(object, span, profile, &field, error);
	json_decref(object);
	if (result == 0 && key_table_find(&list->by_id, (uint64_t)span->id)) {
		field = "id";
		result =
			error_set(error, "\"id\" %" PRId64 " is used twice; give each span its own",
				  span->id);
	}
	if (result)
		return error_prefix(error, "line %zu: span %zu",
				    json_stream_field_line(stream, field), list->count - 1);
	span->parent_line = json_stream_field_line(stream, "parentId");
	return key_table_add(&list->by_id, (uint64_t)span->id, (uint32_t)list->count - 1, error);
}

/* Climbs to an ancestor that is already in the tree, then places the spans on the way down. */
static int place_span(struct span_list *list, uint32_t index, struct profile *profile,
		      struct error *error)
{
	uint32_t place = 0;

	while (list->spans[index].parent_id) {
		struct span *span = &list->spans[index];
		uint32_t parent = key_table_find(&list->by_id, (uint64_t)span->parent_id);

		if (!parent)
			return error_set(error,
					 "line %zu: span %u: \"parentId\" %" PRId64
					 " is no span's id; " REMEDY,
					 span->parent_line, index, span->parent_id);
		place = list->spans[parent].place;
		if (place)
			break;
		if (list->spans[parent].waiting_child)
			return error_set(error,
					 "line %zu: span %u: \"parentId\" %" PRId64
					 " makes a cycle; " REMEDY,
					 span->parent_line, index, span->parent_id);
		list->spans[parent].waiting_child = index;
		index = parent;
	}
	for (; index; index = list->spans[index].waiting_child) {
		struct span *span = &list->spans[index];

		place = profile_child_as(profile, place, span->identity, error);
		if (!place || path_add(&profile->paths[place], &span->values, error))
			return error_prefix(error, "line %zu: span %u", span->parent_line, index);
		span->place = place;
		notes_free(span->values.notes);
		span->values.notes = NULL;
	}
	return 0;
}

int json_spans_read(struct json_spans *spans, struct json_stream *stream, struct profile *profile,
		    struct error *error)
{
	struct span_list list = { .count = 1 };
	size_t count = 0;
	int result;

	profile->metrics = METRICS_BASIC;
	while ((result = json_stream_next(stream, ']', &count, error)) > 0)
		if ((result = read_span(stream, &list, profile, error)))
			break;
	for (uint32_t index = 1; result == 0 && index < list.count; index++)
		if (!list.spans[index].place)
			result = place_span(&list, index, profile, error);
	for (size_t index = 1; index < list.count; index++) {
		if (result == 0)
			result = key_table_add(&spans->places, (uint64_t)list.spans[index].id,
					       list.spans[index].place, error);
		json_decref(list.spans[index].name);
		words_drop(list.spans[index].identity.labels);
		notes_free(list.spans[index].values.notes);
		histogram_release(&list.spans[index].values.histogram);
	}
	key_table_release(&list.by_id);
	free(list.spans);
	return result;
}

static int read_call(struct json_spans *spans, struct json_stream *stream, struct error *error)
{
	struct loose_call *call;
	json_t *object;
	int result;

	if (array_reserve(spans->calls, spans->call_capacity, spans->call_count + 1, error))
		return -1;
	call = &spans->calls[spans->call_count++];
	call->slow = slow_call_new(error);
	object = call->slow ? json_stream_value(stream, error) : NULL;
	if (!object)
		return -1;
	call->line = stream->value_line;
	result = json_read_slow_call(object, call->slow, &call->span_id, error);
	json_decref(object);
	return result ? error_prefix(error, "line %zu: slow call %zu", call->line,
				     spans->call_count)
		      : 0;
}

int json_spans_read_calls(struct json_spans *spans, struct json_stream *stream, struct error *error)
{
	size_t count = 0;
	int result;

	while ((result = json_stream_next(stream, ']', &count, error)) > 0)
		if (read_call(spans, stream, error))
			return -1;
	return result;
}

static void fill_in_pid(struct call_ranking *ranking, int64_t pid)
{
	for (size_t index = 0; index < ranking->count; index++)
		if (!ranking->calls[index].pid)
			ranking->calls[index].pid = (uint32_t)pid;
}

int json_spans_finish(struct json_spans *spans, struct profile *profile, struct error *error)
{
	for (size_t index = 0; index < spans->call_count; index++) {
		const struct loose_call *call = &spans->calls[index];
		uint32_t place = key_table_find(&spans->places, (uint64_t)call->span_id);

		if (!place)
			return error_set(error,
					 "line %zu: slow call %zu: \"spanId\" %" PRId64
					 " is no span's id; " REMEDY,
					 call->line, index + 1, call->span_id);
		if (notes_add_slow_call(&profile->paths[place].notes, call->slow, error))
			return -1;
	}
	for (size_t index = 1; index < profile->path_count; index++) {
		if (!profile->paths[index].notes)
			continue;
		fill_in_pid(&profile->paths[index].notes->slowest, profile->pid);
		fill_in_pid(&profile->paths[index].notes->open, profile->pid);
	}
	return 0;
}

void json_spans_release(struct json_spans *spans)
{
	while (spans->call_count)
		slow_call_drop(spans->calls[--spans->call_count].slow);
	key_table_release(&spans->places);
	free(spans->calls);
}
