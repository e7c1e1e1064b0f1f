/* SPDX-License-Identifier: MIT */
/*
 * A slice is one bar in the viewer: a call, or a step inside a call. The slices of one thread must
 * nest exactly, but their times come from two clocks. So each slice is cut to fit the slice that
 * contains its midpoint.
 */
#include "format/export/trace.h"

#include "base/array.h"
#include "explain/tail/explain.h"
#include "format/saved/json_notes.h"
#include "format/text/calls.h"
#include "profile/lookup.h"

/* Two slices of one path that start and end this near are one call that is listed twice. */
#define SAME_NANOS 20000

struct slice {
	const struct listed_call *item;
	const struct step *step; /* NULL for the call itself */
	int64_t start, end;
	size_t depth;
	uint32_t parent; /* the index of the slice around this one, plus 1; or 0 */
};

struct tracer {
	struct json_writer json;
	const struct profile *profile;
	struct slice *slices;
	size_t count, capacity, events;
	/* Times count from here, because a reader's double cannot hold a date to the nanosecond. */
	int64_t origin_unix_nanos;
};

static bool is_record(const struct tracer *tracer, const struct slice *slice)
{
	return slice->step ? slice->step->kind == STEP_RECORD
			   : tracer->profile->paths[slice->item->path].kind == PATH_RECORD;
}

static const char *name_of(const struct tracer *tracer, const struct slice *slice)
{
	return slice->step ? words_last(slice->step->path)
			   : tracer->profile->paths[slice->item->path].name;
}

static int add_slice(struct tracer *tracer, struct slice slice, struct error *error)
{
	if (array_reserve(tracer->slices, tracer->capacity, tracer->count + 1, error))
		return -1;
	tracer->slices[tracer->count++] = slice;
	if (slice.start < tracer->origin_unix_nanos)
		tracer->origin_unix_nanos = slice.start;
	return 0;
}

/* Steps that were added together have no single start, so they go in the call's arguments. */
static int add_call(struct tracer *tracer, const struct listed_call *item, struct error *error)
{
	int64_t start = item->call->start_unix_nanos;
	size_t depth = item->slow ? words_count(item->slow->path) : 0;

	for (uint32_t path = item->slow ? 0 : item->path; path;
	     path = tracer->profile->paths[path].parent)
		depth += tracer->profile->paths[path].kind != PATH_GROUP;
	if (add_slice(tracer,
		      (struct slice){ item, NULL, start, start + item->call->duration_nanos, depth,
				      0 },
		      error))
		return -1;
	for (size_t index = 0; item->slow && index < item->slow->step_count; index++) {
		const struct step *step = &item->slow->steps[index];
		struct slice slice = {
			item, step, start + step->offset_nanos, 0, words_count(step->path), 0
		};

		slice.depth += step->kind < STEP_SYSCALL ? 0 : step->kind == STEP_SYSCALL ? 1 : 2;
		if (step->count == 1 &&
		    !__builtin_add_overflow(slice.start, step->duration_nanos, &slice.end) &&
		    add_slice(tracer, slice, error))
			return -1;
	}
	return 0;
}

static uint64_t thread_of(const struct slice *slice)
{
	return (uint64_t)slice->item->call->pid << 32 | slice->item->call->tid;
}

static int compare_slices(const void *first, const void *second)
{
	const struct slice *left = first, *right = second;

	if (thread_of(left) != thread_of(right))
		return thread_of(left) < thread_of(right) ? -1 : 1;
	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	return (left->depth > right->depth) - (left->depth < right->depth);
}

static void write_micros(struct json_writer *json, const char *key, quantity nanos)
{
	json_put_fixed(json, key, nanos / 1000, 3);
}

static void open_event(struct tracer *tracer, const char *phase)
{
	tracer->events++;
	json_break_line(&tracer->json);
	json_open_object(&tracer->json, NULL);
	json_put_string(&tracer->json, "ph", phase);
}

static void open_slice_event(struct tracer *tracer, const struct slice *slice, const char *phase,
			     int64_t unix_nanos)
{
	struct json_writer *json = &tracer->json;

	open_event(tracer, phase);
	json_put_string(json, "cat",
			slice->step
				? step_kind_names[slice->step->kind]
				: path_kind_names[tracer->profile->paths[slice->item->path].kind]);
	json_put_string(json, "name",
			slice->step && slice->step->kind >= STEP_SYSCALL
				? calls_step_title(slice->step).text
				: name_of(tracer, slice));
	json_put_unsigned(json, "pid", slice->item->call->pid);
	json_put_unsigned(json, "tid", slice->item->call->tid);
	write_micros(json, "ts", (quantity)unix_nanos - tracer->origin_unix_nanos);
}

static void write_joined_steps(struct json_writer *json, const struct slow_call *slow)
{
	size_t written = 0;

	for (size_t index = 0; index < slow->step_count; index++) {
		struct caption text = calls_step_title(&slow->steps[index]);

		if (slow->steps[index].count == 1)
			continue;
		caption_append(&text, ": ", "%s",
			       quantity_time(slow->steps[index].duration_nanos).text);
		if (written++ == 0)
			json_open_array(json, "shortSteps");
		json_put_string(json, NULL, text.text);
	}
	if (written)
		json_close_array(json);
}

static int write_arguments(struct tracer *tracer, const struct listed_call *item,
			   struct error *error)
{
	struct json_writer *json = &tracer->json;
	struct caption why;

	if (item->slow && explain_call(tracer->profile, item->slow, &why, error))
		return -1;
	json_open_object(json, "args");
	json_put_string(json, "path", lookup_title(tracer->profile, item->path).text);
	json_write_id(json, item->call);
	json_write_labels(json, item->slow ? item->slow->labels
					   : tracer->profile->paths[item->path].labels);
	if (item->open)
		json_put_bool(json, "open", true);
	if (item->slow) {
		json_put_string(json, "why", why.text);
		json_write_blame(json, &item->slow->blocked_by);
		write_joined_steps(json, item->slow);
	}
	json_close_object(json);
	return 0;
}

/* A record's time did not pass on any one thread, so a record is an asynchronous slice. */
static int write_slice(struct tracer *tracer, const struct slice *slice, struct error *error)
{
	struct json_writer *json = &tracer->json;
	bool record = is_record(tracer, slice);
	size_t number = tracer->events;

	open_slice_event(tracer, slice, record ? "b" : "X", slice->start);
	if (record)
		json_put_unsigned(json, "id", number);
	else
		write_micros(json, "dur", (quantity)slice->end - slice->start);
	if (!slice->step && write_arguments(tracer, slice->item, error))
		return -1;
	json_close_object(json);
	if (record) {
		open_slice_event(tracer, slice, "e", slice->end);
		json_put_unsigned(json, "id", number);
		json_close_object(json);
	}
	return 0;
}

static bool is_repeat(const struct tracer *tracer, const struct slice *slice,
		      const struct slice *other)
{
	return other && slice->item != other->item && thread_of(slice) == thread_of(other) &&
	       slice->depth == other->depth && slice->start < other->end &&
	       (quantity)slice->start - other->start < SAME_NANOS &&
	       (quantity)slice->end - other->end < SAME_NANOS &&
	       (quantity)other->end - slice->end < SAME_NANOS &&
	       strcmp(name_of(tracer, slice), name_of(tracer, other)) == 0;
}

/* Finds a slice's parent, and cuts the slice to lie inside it and after its earlier siblings. */
static void fit(struct tracer *tracer, struct slice *slice, uint32_t innermost)
{
	quantity middle = ((quantity)slice->start + slice->end) / 2;

	for (; innermost; innermost = tracer->slices[innermost - 1].parent) {
		const struct slice *other = &tracer->slices[innermost - 1];

		if (thread_of(other) != thread_of(slice))
			continue;
		if (middle < other->end) {
			slice->start = slice->start > other->start ? slice->start : other->start;
			slice->end = slice->end < other->end ? slice->end : other->end;
			break;
		}
		slice->start = slice->start > other->end ? slice->start : other->end;
	}
	slice->parent = innermost;
}

static int write_slices(struct tracer *tracer, struct error *error)
{
	const struct slice *last_record = NULL;
	uint32_t innermost = 0;

	for (size_t index = 0; index < tracer->count; index++) {
		struct slice *slice = &tracer->slices[index];

		if (is_record(tracer, slice)) {
			if (is_repeat(tracer, slice, last_record))
				continue;
			last_record = slice;
		} else {
			if (is_repeat(tracer, slice,
				      innermost ? &tracer->slices[innermost - 1] : NULL))
				continue;
			fit(tracer, slice, innermost);
			innermost = (uint32_t)index + 1;
		}
		if (write_slice(tracer, slice, error))
			return -1;
	}
	return 0;
}

static void write_process_name(struct tracer *tracer)
{
	struct json_writer *json = &tracer->json;

	open_event(tracer, "M");
	json_put_string(json, "name", "process_name");
	json_put_number(json, "pid", tracer->profile->pid);
	json_put_number(json, "tid", 0);
	json_put_number(json, "ts", 0);
	json_open_object(json, "args");
	json_put_string(json, "name", tracer->profile->command);
	json_close_object(json);
	json_close_object(json);
}

static int write_document(struct tracer *tracer, struct error *error)
{
	struct json_writer *json = &tracer->json;

	json_open_object(json, NULL);
	json_put_string(json, "displayTimeUnit", "ns");
	json_open_object(json, "otherData");
	json_put_string(json, "originUnixNanos", quantity_exact(tracer->origin_unix_nanos).text);
	json_close_object(json);
	json_open_array(json, "traceEvents");
	if (tracer->profile->pid && tracer->profile->command)
		write_process_name(tracer);
	if (write_slices(tracer, error))
		return -1;
	json_break_line(json);
	json_close_array(json);
	json_close_object(json);
	putc('\n', json->out);
	return 0;
}

int trace_write(FILE *out, const struct profile *profile, const struct view *view,
		struct error *error)
{
	struct tracer tracer = { .json.out = out,
				 .profile = profile,
				 .origin_unix_nanos = profile->window.start_unix_nanos };
	struct call_list list;
	int result = call_list_build(&list, profile, CALLS_ALL, error);

	(void)view;
	if (result == 0)
		call_list_keep_outermost(&list, profile);
	if (!tracer.origin_unix_nanos && list.count)
		tracer.origin_unix_nanos = INT64_MAX;
	for (size_t index = 0; result == 0 && index < list.count; index++)
		result = add_call(&tracer, &list.items[index], error);
	if (tracer.count)
		qsort(tracer.slices, tracer.count, sizeof(*tracer.slices), compare_slices);
	if (result == 0)
		result = write_document(&tracer, error);
	free(tracer.slices);
	free(list.items);
	return result;
}
