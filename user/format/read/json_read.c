/* SPDX-License-Identifier: MIT */
#include "format/read/json_read.h"

#include "format/read/json_field.h"
#include "format/read/json_metadata.h"
#include "format/read/json_spans.h"
#include "format/read/json_stream.h"

#include <string.h>

/* How many objects deep a window is looked for. */
#define SEARCH_DEPTH_MAX 4

/* An object that is being read, and is a window if it turns out to have "spans". */
struct candidate {
	struct profile *profile; /* NULL until "spans" is seen */
	struct json_spans spans;
	struct json_metadata metadata;
};

enum list {
	LIST_NONE,
	LIST_SPANS,
	LIST_SLOW_CALLS,
};

/*
 * An entry is a value at the top of the text, or in an array there. Each entry must be a window
 * or have one inside it.
 */
struct search {
	struct read_request *request;
	bool in_top_array;
	size_t windows_before_entry;
	struct candidate candidates[SEARCH_DEPTH_MAX]; /* the open objects, outermost first */
	size_t depth;
	enum list list; /* the array that is open in the innermost candidate */
};

static enum list list_named(const char *key)
{
	if (strcmp(key, "spans") == 0)
		return LIST_SPANS;
	return strcmp(key, "slowCalls") == 0 ? LIST_SLOW_CALLS : LIST_NONE;
}

static int open_candidate(struct search *search)
{
	search->candidates[search->depth++] = (struct candidate){ 0 };
	return JSON_ENTER;
}

static void close_candidate(struct search *search)
{
	struct candidate *candidate = &search->candidates[--search->depth];

	json_spans_release(&candidate->spans);
	json_metadata_release(&candidate->metadata);
	profile_free(candidate->profile);
}

static int start_spans(struct candidate *candidate, size_t line, struct error *error)
{
	if (candidate->profile)
		return error_set(error, "line %zu: \"spans\" comes twice in one window; remove one",
				 line);
	/* A later version may write spans differently, so that error is the more useful. */
	if (json_metadata_check_version(&candidate->metadata, error))
		return -1;
	candidate->profile = profile_new(error);
	if (!candidate->profile)
		return -1;
	candidate->profile->metrics = METRICS_BASIC;
	return 0;
}

/* Anything but an object is collected, so that a fault in its syntax is reported first. */
static int choose_entry(struct search *search, const struct json_node *start)
{
	if (start->type == JSON_NODE_ARRAY && !search->in_top_array) {
		search->in_top_array = true;
		return JSON_ENTER;
	}
	search->request->cut_line = start->line;
	search->windows_before_entry = search->request->windows;
	return start->type == JSON_NODE_OBJECT ? open_candidate(search) : JSON_COLLECT;
}

static int finish_entry(struct search *search, struct error *error)
{
	if (search->request->windows == search->windows_before_entry)
		return error_set(error, "line %zu: \"spans\" is missing; " JSON_STREAM_REMEDY,
				 search->request->cut_line);
	search->request->cut_line = 0;
	return 0;
}

static int choose(void *context, const struct json_node *start, struct error *error)
{
	struct search *search = context;
	enum list list;

	if (search->list)
		return JSON_COLLECT;
	if (!search->depth)
		return choose_entry(search, start);
	list = list_named(start->key);
	if (list == LIST_SPANS &&
	    start_spans(&search->candidates[search->depth - 1], start->line, error))
		return -1;
	if (list && start->type == JSON_NODE_ARRAY) {
		search->list = list;
		return JSON_ENTER;
	}
	if (list || json_metadata_has_key(start->key))
		return JSON_COLLECT;
	if (start->type == JSON_NODE_OBJECT && search->depth < SEARCH_DEPTH_MAX)
		return open_candidate(search);
	return JSON_SKIP;
}

static int take(void *context, const struct json_node *value, struct error *error)
{
	struct search *search = context;
	struct candidate *candidate;

	if (!search->depth)
		return finish_entry(search, error);
	candidate = &search->candidates[search->depth - 1];
	if (search->list == LIST_SPANS)
		return json_spans_add(&candidate->spans, value, candidate->profile, error);
	if (search->list == LIST_SLOW_CALLS)
		return json_spans_add_call(&candidate->spans, value, error);
	if (!list_named(value->key))
		return json_metadata_keep(&candidate->metadata, value, error);
	json_field_wrong_type(value, value->key, "an array", error);
	return error_prefix(error, "line %zu", value->line);
}

static int deliver(struct candidate *candidate, struct read_request *request, struct error *error)
{
	if (json_metadata_apply(&candidate->metadata, candidate->profile, error) ||
	    json_spans_finish(&candidate->spans, candidate->profile, error))
		return -1;
	request->windows++;
	return request->take(candidate->profile, request->context, error);
}

static int leave(void *context, struct error *error)
{
	struct search *search = context;
	enum list list = search->list;
	struct candidate *candidate;

	if (!search->depth) {
		search->in_top_array = false;
		return 0;
	}
	candidate = &search->candidates[search->depth - 1];
	search->list = LIST_NONE;
	if (list == LIST_SPANS)
		return json_spans_end(&candidate->spans, candidate->profile, error);
	if (list == LIST_SLOW_CALLS)
		return 0;
	if (candidate->profile && deliver(candidate, search->request, error))
		return -1;
	close_candidate(search);
	return search->depth ? 0 : finish_entry(search, error);
}

int json_read(struct input *input, struct read_request *request, struct error *error)
{
	struct search search = { .request = request };
	struct json_visitor visitor = { choose, take, leave, &search };
	bool cut_short;
	int result = json_stream_read(input, &visitor, &cut_short, error);

	while (search.depth)
		close_candidate(&search);
	if (cut_short && request->windows) {
		request->cut_line = request->cut_line ? request->cut_line : input->line;
		return 0;
	}
	if (result == 0 && !request->windows)
		return error_set(
			error,
			"it holds no window; save a profile with `spanbpf attach -p PID -o FILE.json`");
	return result;
}
