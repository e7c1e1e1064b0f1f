/* SPDX-License-Identifier: MIT */
/*
 * Finds the windows in a JSON text. A window is any object with "spans": on its own line or on
 * many, in an array, or a few levels down in a MongoDB serverStatus reply.
 */
#include "base/array.h"
#include "format/format.h"
#include "format/read/json_field.h"
#include "format/read/json_spans.h"
#include "format/read/read.h"

#include <string.h>

#define SEARCH_DEPTH_MAX 4

static const char *const metadata_fields[] = { "version",     "pid",	"command",     "window",
					       "calibration", "losses", "normalizedBy" };

/* An object being read. Its other fields mean something only if it turns out to have spans. */
struct candidate {
	struct profile *profile;
	struct json_spans spans;
	json_t *fields;
	size_t lines[ARRAY_LENGTH(metadata_fields)];
};

static int read_whole(const json_t *object, const char *field, unsigned int rules, int64_t *whole,
		      struct error *error)
{
	quantity number;

	if (json_field_number(json_object_get(object, field), field, rules | JSON_WHOLE, &number,
			      error))
		return -1;
	*whole = (int64_t)number;
	return 0;
}

static int read_real(const json_t *object, const char *field, double *real, struct error *error)
{
	quantity number;

	if (json_field_number(json_object_get(object, field), field, JSON_OPTIONAL, &number, error))
		return -1;
	*real = (double)number;
	return 0;
}

static int check_version(const json_t *fields, struct error *error)
{
	int64_t version;

	if (read_whole(fields, "version", JSON_OPTIONAL, &version, error))
		return -1;
	if (version > FORMAT_JSON_VERSION)
		return error_set(error,
				 "\"version\" is %lld and this spanbpf reads up to %d; upgrade it",
				 (long long)version, FORMAT_JSON_VERSION);
	return 0;
}

static int read_window(const json_t *object, struct window *window, struct error *error)
{
	if (read_whole(object, "index", JSON_OPTIONAL, &window->index, error) ||
	    read_whole(object, "startUnixNanos", JSON_OPTIONAL, &window->start_unix_nanos, error) ||
	    read_whole(object, "durationNanos", JSON_OPTIONAL, &window->duration_nanos, error) ||
	    read_whole(object, "merged", JSON_OPTIONAL, &window->merged, error))
		return -1;
	if (window->merged == 0 || window->merged > INT32_MAX)
		window->merged = 1;
	return 0;
}

static int read_calibration(const json_t *object, struct calibration *calibration,
			    struct error *error)
{
	if (read_real(object, "cyclesPerSecond", &calibration->cycles_per_second, error) ||
	    read_real(object, "narrowNanos", &calibration->narrow_nanos, error) ||
	    read_real(object, "untimedNanos", &calibration->untimed_nanos, error) ||
	    read_real(object, "wideNanos", &calibration->wide_nanos, error))
		return -1;
	return read_real(object, "trapNanos", &calibration->trap_nanos, error);
}

static int read_losses(json_t *object, struct profile *profile, struct error *error)
{
	const char *cause;
	json_t *value;
	quantity count;

	json_object_foreach(object, cause, value)
		if (json_field_number(value, cause, 0, &count, error) ||
		    profile_add_loss(profile, cause, count, error))
			return -1;
	return 0;
}

static int read_field(const json_t *fields, const char *field, struct profile *profile,
		      struct error *error)
{
	json_t *value = json_object_get(fields, field);

	if (!value)
		return 0;
	if (strcmp(field, "version") == 0)
		return check_version(fields, error);
	if (strcmp(field, "pid") == 0)
		return read_whole(fields, field, 0, &profile->pid, error);
	if (strcmp(field, "normalizedBy") == 0) {
		if (json_field_number(value, field, 0, &profile->divisor, error))
			return -1;
		return profile->divisor > 0 ? 0 : error_set(error, "\"%s\" is 0; remove it", field);
	}
	if (strcmp(field, "command") == 0)
		return json_is_string(value)
			       ? profile_set_command(profile, json_string_value(value), error)
			       : json_field_wrong_type(value, field, "a string", error);
	if (!json_is_object(value))
		return json_field_wrong_type(value, field, "an object", error);
	if (strcmp(field, "window") == 0)
		return read_window(value, &profile->window, error);
	if (strcmp(field, "calibration") == 0)
		return read_calibration(value, &profile->calibration, error);
	return read_losses(value, profile, error);
}

static int deliver(struct candidate *candidate, struct read_request *request, struct error *error)
{
	for (size_t index = 0; index < ARRAY_LENGTH(metadata_fields); index++)
		if (read_field(candidate->fields, metadata_fields[index], candidate->profile,
			       error))
			return error_prefix(error, "line %zu", candidate->lines[index]);
	if (json_spans_finish(&candidate->spans, candidate->profile, error))
		return -1;
	request->windows++;
	return request->take(candidate->profile, request->context, error);
}

static int expect_array(struct json_stream *stream, const char *field, struct error *error)
{
	int next = json_stream_peek(stream, error);
	json_t *value = next < 0 || next == '[' ? NULL : json_stream_value(stream, error);

	if (!value)
		return next == '[' ? 0 : -1;
	json_field_wrong_type(value, field, "an array", error);
	json_decref(value);
	return error_prefix(error, "line %zu", stream->value_line);
}

static int read_spans(struct json_stream *stream, struct candidate *candidate, struct error *error)
{
	if (candidate->profile)
		return error_set(error, "line %zu: \"spans\" comes twice in one window; remove one",
				 stream->input->line);
	/* Before the spans, which a later version may have changed. */
	if (check_version(candidate->fields, error))
		return error_prefix(error, "line %zu", candidate->lines[0]);
	if (expect_array(stream, "spans", error))
		return -1;
	candidate->profile = profile_new(error);
	return candidate->profile
		       ? json_spans_read(&candidate->spans, stream, candidate->profile, error)
		       : -1;
}

static int search(struct json_stream *stream, int depth, struct read_request *request,
		  struct error *error);

/* NOLINTBEGIN(misc-no-recursion): no deeper than SEARCH_DEPTH_MAX */
static int read_member(struct json_stream *stream, const char *key, int depth,
		       struct candidate *candidate, struct read_request *request,
		       struct error *error)
{
	if (strcmp(key, "spans") == 0)
		return read_spans(stream, candidate, error);
	if (strcmp(key, "slowCalls") == 0)
		return expect_array(stream, key, error)
			       ? -1
			       : json_spans_read_calls(&candidate->spans, stream, error);
	for (size_t index = 0; index < ARRAY_LENGTH(metadata_fields); index++) {
		json_t *value;

		if (strcmp(key, metadata_fields[index]) != 0)
			continue;
		value = json_stream_value(stream, error);
		if (!value)
			return -1;
		candidate->lines[index] = stream->value_line;
		return json_object_set_new(candidate->fields, key, value) ? error_no_memory(error)
									  : 0;
	}
	return search(stream, depth + 1, request, error);
}

static int search_object(struct json_stream *stream, int depth, struct read_request *request,
			 struct error *error)
{
	struct candidate candidate = { .fields = json_object() };
	size_t count = 0;
	int result;

	if (!candidate.fields)
		return error_no_memory(error);
	while ((result = json_stream_next(stream, '}', &count, error)) > 0) {
		json_t *key = json_stream_key(stream, error);

		result = key ? read_member(stream, json_string_value(key), depth, &candidate,
					   request, error)
			     : -1;
		json_decref(key);
		if (result)
			break;
	}
	if (result == 0 && candidate.profile)
		result = deliver(&candidate, request, error);
	json_spans_release(&candidate.spans);
	profile_free(candidate.profile);
	json_decref(candidate.fields);
	return result;
}

/* What stands where a window should, at the top or in the top array, must have one. */
static int search_for_window(struct json_stream *stream, struct read_request *request,
			     struct error *error)
{
	size_t before = request->windows;

	if (json_stream_peek(stream, error) < 0)
		return -1;
	request->cut_line = stream->input->line;
	if (search(stream, 0, request, error))
		return -1;
	if (request->windows == before)
		return error_set(
			error,
			"line %zu: \"spans\" is missing; give a file that spanbpf or MongoDB's profiler wrote as JSON",
			request->cut_line);
	request->cut_line = 0;
	return 0;
}

static int search(struct json_stream *stream, int depth, struct read_request *request,
		  struct error *error)
{
	int next = json_stream_peek(stream, error);
	json_t *value;

	if (next < 0)
		return -1;
	if (next == '{' && depth < SEARCH_DEPTH_MAX)
		return search_object(stream, depth, request, error);
	value = json_stream_value(stream, error);
	if (!value)
		return -1;
	json_decref(value);
	return 0;
}
/* NOLINTEND(misc-no-recursion) */

static int search_array(struct json_stream *stream, struct read_request *request,
			struct error *error)
{
	size_t count = 0;
	int result;

	while ((result = json_stream_next(stream, ']', &count, error)) > 0)
		if (search_for_window(stream, request, error))
			return -1;
	return result;
}

int json_read(struct input *input, struct read_request *request, struct error *error)
{
	struct json_stream stream = { .input = input };
	int next;

	while ((next = json_stream_peek(&stream, error)) > 0) {
		if ((next == '[' ? search_array(&stream, request, error)
				 : search_for_window(&stream, request, error)) == 0)
			continue;
		if (!stream.ran_out || !request->windows)
			return -1;
		request->cut_line = request->cut_line ? request->cut_line : input->line;
		return 0;
	}
	if (next == 0 && !request->windows)
		return error_set(
			error,
			"it holds no window; save a profile with `spanbpf attach -p PID -o FILE.json`");
	return next;
}
