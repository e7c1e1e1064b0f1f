/* SPDX-License-Identifier: MIT */
#include "format/read/json_spans.h"

#include "base/array.h"
#include "format/read/json_field.h"
#include "format/read/json_notes.h"
#include "format/read/json_sources.h"

#include <inttypes.h>
#include <stdlib.h>

#define HAS_KEY(member, literal) json_has_key(member, literal, sizeof(literal) - 1)

struct saved_span {
	struct path values; /* only its values, histogram, notes and lines are used */
	struct path_identity identity;
	int64_t id, parent_id;
	size_t number, parent_line; /* for errors: its position in "spans", and a line */
	/* These are for a deferred span. */
	char *name_copy;
	uint32_t next_down; /* the deferred child that goes into the tree right after this span */
};

/* A slow call, which waits for the window's end because its span may come later in the file. */
struct saved_call {
	struct slow_call *slow;
	int64_t span_id;
	size_t line;
};

static void release_span(struct saved_span *span)
{
	free(span->name_copy);
	words_drop(span->identity.labels);
	notes_free(span->values.notes);
	lines_free(span->values.lines);
	path_release_values(&span->values);
}

static int read_histogram(const struct json_node *bins, struct histogram *histogram,
			  struct error *error)
{
	if (bins->type != JSON_NODE_ARRAY)
		return json_field_wrong_type(bins, "histogram", "an array", error);
	if (array_reserve(histogram->bins, histogram->capacity, json_count(bins), error))
		return -1;
	json_for_each(bin, bins) {
		const struct json_node *first = bin + 1;
		quantity nanos, calls;

		if (bin->type != JSON_NODE_ARRAY || json_count(bin) != 2)
			return error_set(
				error,
				"\"histogram\" must hold [nanoseconds, calls] pairs; " JSON_FIELD_REMEDY);
		if (json_field_number(first, "histogram", 0, &nanos, error) ||
		    json_field_number(first + first->size, "histogram", 0, &calls, error) ||
		    histogram_add(histogram, nanos, (double)calls, error))
			return -1;
	}
	return 0;
}

/* In this function and the next two, `*field` names the field at fault after a failure. */
static int read_identity(const struct json_node *object, struct saved_span *span,
			 const char **field, struct error *error)
{
	const struct json_node *name = json_member(object, "name");

	if (json_field_whole(object, *field = "id", 0, INT64_MAX, &span->id, error))
		return -1;
	if (span->id == 0)
		return error_set(error,
				 "\"id\" is 0, which is the root's; number the spans from 1");
	if (json_field_whole(object, *field = "parentId", 0, INT64_MAX, &span->parent_id, error))
		return -1;
	*field = "name";
	if (!json_text(name))
		return json_field_wrong_type(name, *field, "a string", error);
	span->identity.bytes = name->text;
	span->identity.length = name->length;
	return json_read_kind_and_labels(object, &span->identity, field, error);
}

/* Returns METRIC_KINDS if the member is no column. The commonest such are tried first. */
static int metric_of(const struct json_node *member)
{
	int metric = HAS_KEY(member, "id") || HAS_KEY(member, "name") ||
				     HAS_KEY(member, "parentId") || HAS_KEY(member, "histogram")
			     ? METRIC_KINDS
			     : 0;

	while (metric < METRIC_KINDS && (metrics[metric].json_name[0] != member->key[0] ||
					 strcmp(metrics[metric].json_name, member->key) != 0))
		metric++;
	return metric;
}

static int read_values(const struct json_node *object, struct path *values, struct profile *profile,
		       const char **field, struct error *error)
{
	const struct json_node *columns[METRIC_KINDS + 1] = { NULL }, *value;
	unsigned int present = METRICS_BASIC;

	if (json_read_notes(object, &values->notes, field, error))
		return -1;
	json_for_each(member, object) {
		int metric = metric_of(member);

		columns[metric] = member;
		present |= metric < METRIC_KINDS ? METRIC_BIT(metric) : 0;
	}
	if ((present & METRICS_OPTIONAL) && path_widen(values, error))
		return -1;
	for (unsigned int left = present; left; left &= left - 1) {
		int metric = __builtin_ctz(left);

		if (json_field_number(columns[metric], *field = metrics[metric].json_name,
				      metrics[metric].may_be_negative ? JSON_SIGNED : 0,
				      path_column(values, metric), error))
			return -1;
	}
	profile->metrics |= present;
	value = json_member(object, *field = "histogram");
	profile->has_histograms |= value != NULL;
	return value ? read_histogram(value, &values->histogram, error) : 0;
}

static int read_span(const struct json_spans *spans, const struct json_node *object,
		     struct saved_span *span, struct profile *profile, const char **field,
		     struct error *error)
{
	*field = "id";
	if (object->type != JSON_NODE_OBJECT)
		return error_set(error, "\"spans\" must hold objects; " JSON_FIELD_REMEDY);
	if (read_identity(object, span, field, error) ||
	    read_values(object, &span->values, profile, field, error) ||
	    json_read_source(object, profile, &span->identity.source, &span->values.lines, field,
			     error))
		return -1;
	*field = "id";
	if (key_table_find(&spans->paths, (uint64_t)span->id) ||
	    key_table_find(&spans->deferred_by_id, (uint64_t)span->id))
		return error_set(error, "\"id\" %" PRId64 " is used twice; give each span its own",
				 span->id);
	return 0;
}

/* The line of a field, or of its object if the field is missing. */
static size_t line_of(const struct json_node *object, const char *field)
{
	const struct json_node *member = json_member(object, field);

	return (member ? member : object)->line;
}

/* A path mostly comes once in a window, and then takes over the span's memory. */
static int add_values(struct path *path, struct path *values, bool is_new, struct error *error)
{
	if (!is_new)
		return path_add(path, values, error);
	memcpy(path->values, values->values, sizeof(path->values));
	path->optional = values->optional;
	path->histogram = values->histogram;
	path->notes = values->notes;
	path->lines = values->lines;
	values->lines = NULL;
	values->optional = NULL;
	values->histogram = (struct histogram){ 0 };
	values->notes = NULL;
	return 0;
}

/* Returns the index of the span's path, or 0 on failure. */
static uint32_t add_to_tree(struct json_spans *spans, struct saved_span *span, uint32_t parent,
			    struct profile *profile, struct error *error)
{
	size_t known = profile->path_count;
	uint32_t path = profile_child_as(profile, parent, span->identity, error);

	if (path && add_values(&profile->paths[path], &span->values, path == known, error) == 0 &&
	    key_table_add(&spans->paths, (uint64_t)span->id, path, error) == 0)
		return path;
	(void)error_prefix(error, "line %zu: span %zu", span->parent_line, span->number);
	return 0;
}

/* Moves the span into the deferred list, and leaves `*span` empty. */
static int defer(struct json_spans *spans, struct saved_span *span, struct error *error)
{
	size_t index = spans->deferred_count + 1;

	span->name_copy = malloc(span->identity.length + 1);
	if (!span->name_copy)
		return error_no_memory(error);
	span->identity.bytes =
		memcpy(span->name_copy, span->identity.bytes, span->identity.length + 1);
	if (array_reserve(spans->deferred, spans->deferred_capacity, index + 1, error) ||
	    key_table_add(&spans->deferred_by_id, (uint64_t)span->id, (uint32_t)index, error))
		return -1;
	spans->deferred[++spans->deferred_count] = *span;
	*span = (struct saved_span){ 0 };
	return 0;
}

/*
 * spanbpf writes parents first, so its spans go straight into the tree. After one span has been
 * deferred, so are all that follow it, which keeps the paths in the order of the file.
 */
static int add_or_defer(struct json_spans *spans, struct saved_span *span, struct profile *profile,
			struct error *error)
{
	uint32_t parent = key_table_find(&spans->paths, (uint64_t)span->parent_id);

	if (spans->deferred_count || (span->parent_id && !parent))
		return defer(spans, span, error);
	return add_to_tree(spans, span, parent, profile, error) ? 0 : -1;
}

int json_spans_add(struct json_spans *spans, const struct json_node *object,
		   struct profile *profile, struct error *error)
{
	struct saved_span span = { .number = ++spans->span_count,
				   .parent_line = line_of(object, "parentId") };
	const char *field;
	int result;

	if (span.number > PROFILE_PATHS_MAX)
		return error_set(error, "line %zu: more than %u spans in one window; split it",
				 object->line, PROFILE_PATHS_MAX);
	if (read_span(spans, object, &span, profile, &field, error))
		result = error_prefix(error, "line %zu: span %zu", line_of(object, field),
				      span.number);
	else
		result = add_or_defer(spans, &span, profile, error);
	release_span(&span);
	return result;
}

static int bad_parent(const struct saved_span *span, const char *fault, struct error *error)
{
	return error_set(error,
			 "line %zu: span %zu: \"parentId\" %" PRId64 " %s; " JSON_FIELD_REMEDY,
			 span->parent_line, span->number, span->parent_id, fault);
}

/* Climbs to an ancestor that is already in the tree, then adds the spans on the way down. */
static int add_deferred(struct json_spans *spans, uint32_t index, struct profile *profile,
			struct error *error)
{
	uint32_t path = 0;

	while (spans->deferred[index].parent_id) {
		const struct saved_span *span = &spans->deferred[index];
		uint32_t parent = key_table_find(&spans->deferred_by_id, (uint64_t)span->parent_id);

		path = key_table_find(&spans->paths, (uint64_t)span->parent_id);
		if (path)
			break;
		if (!parent)
			return bad_parent(span, "is no span's id", error);
		if (spans->deferred[parent].next_down)
			return bad_parent(span, "makes a cycle", error);
		spans->deferred[parent].next_down = index;
		index = parent;
	}
	for (; index; index = spans->deferred[index].next_down) {
		struct saved_span *span = &spans->deferred[index];

		path = add_to_tree(spans, span, path, profile, error);
		if (!path)
			return -1;
		notes_free(span->values.notes);
		span->values.notes = NULL;
	}
	return 0;
}

static void release_deferred(struct json_spans *spans)
{
	while (spans->deferred_count)
		release_span(&spans->deferred[spans->deferred_count--]);
	key_table_release(&spans->deferred_by_id);
	free(spans->deferred);
	spans->deferred = NULL;
	spans->deferred_capacity = 0;
}

int json_spans_end(struct json_spans *spans, struct profile *profile, struct error *error)
{
	for (uint32_t index = 1; index <= spans->deferred_count; index++)
		if (!key_table_find(&spans->paths, (uint64_t)spans->deferred[index].id) &&
		    add_deferred(spans, index, profile, error))
			return -1;
	release_deferred(spans);
	return 0;
}

int json_spans_add_call(struct json_spans *spans, const struct json_node *object,
			struct error *error)
{
	struct saved_call *call;

	if (array_reserve(spans->calls, spans->call_capacity, spans->call_count + 1, error))
		return -1;
	call = &spans->calls[spans->call_count++];
	call->line = object->line;
	call->slow = slow_call_new(error);
	if (!call->slow)
		return -1;
	if (json_read_slow_call(object, call->slow, &call->span_id, error))
		return error_prefix(error, "line %zu: slow call %zu", call->line,
				    spans->call_count);
	return 0;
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
		const struct saved_call *call = &spans->calls[index];
		uint32_t path = key_table_find(&spans->paths, (uint64_t)call->span_id);

		if (!path)
			return error_set(error,
					 "line %zu: slow call %zu: \"spanId\" %" PRId64
					 " is no span's id; " JSON_FIELD_REMEDY,
					 call->line, index + 1, call->span_id);
		if (notes_add_slow_call(&profile->paths[path].notes, call->slow, error))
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
	release_deferred(spans);
	while (spans->call_count)
		slow_call_drop(spans->calls[--spans->call_count].slow);
	key_table_release(&spans->paths);
	free(spans->calls);
}
