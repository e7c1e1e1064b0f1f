/* SPDX-License-Identifier: MIT */
/*
 * Single calls as Chrome trace events, for Perfetto. Slices of one thread must nest exactly, and
 * their times come from two clocks, so each is cut to fit the one that holds its middle.
 */
#include "base/array.h"
#include "explain/explain.h"
#include "format/format.h"
#include "format/json_text.h"
#include "format/saved/json_notes.h"
#include "format/text/calls.h"
#include "profile/lookup.h"

#include <inttypes.h>

/* Two slices of one path that start and end this near are one call, told of twice. */
#define SAME_NANOS 20000

struct slice {
	const struct listed_call *item;
	const struct step *step; /* NULL for the call itself */
	int64_t start, end;
	size_t depth;
	uint32_t holder; /* the index of the slice around it, plus 1 */
};

struct tracer {
	FILE *out;
	const struct profile *profile;
	struct slice *slices;
	size_t count, capacity, events;
	int64_t origin_unix_nanos; /* a reader's doubles could not hold a date to the nanosecond */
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

/* Steps that were added together have no one place in time; they are in the call's arguments. */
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

static void write_micros(FILE *out, const char *name, quantity nanos)
{
	fprintf(out, ",\"%s\":%.3Lf", name, nanos / 1000);
}

static void start_event(struct tracer *tracer, const struct slice *slice, char phase,
			int64_t moment)
{
	FILE *out = tracer->out;

	fprintf(out, "%s\n{\"ph\":\"%c\",\"cat\":\"%s\",\"name\":", tracer->events++ ? "," : "",
		phase,
		slice->step ? step_kind_names[slice->step->kind]
			    : path_kind_names[tracer->profile->paths[slice->item->path].kind]);
	json_text_write(out, slice->step && slice->step->kind >= STEP_SYSCALL
				     ? calls_step_title(slice->step).text
				     : name_of(tracer, slice));
	fprintf(out, ",\"pid\":%u,\"tid\":%u", slice->item->call->pid, slice->item->call->tid);
	write_micros(out, "ts", (quantity)moment - tracer->origin_unix_nanos);
}

static void write_joined_steps(FILE *out, const struct slow_call *slow)
{
	bool any = false;

	for (size_t index = 0; index < slow->step_count; index++) {
		struct caption text = calls_step_title(&slow->steps[index]);

		if (slow->steps[index].count == 1)
			continue;
		caption_append(&text, ": ", "%s",
			       quantity_time(slow->steps[index].duration_nanos).text);
		fputs(any ? "," : ",\"shortSteps\":[", out);
		json_text_write(out, text.text);
		any = true;
	}
	fputs(any ? "]" : "", out);
}

static int write_arguments(struct tracer *tracer, const struct listed_call *item,
			   struct error *error)
{
	FILE *out = tracer->out;
	struct caption why;

	fputs(",\"args\":{\"path\":", out);
	json_text_write(out, lookup_title(tracer->profile, item->path).text);
	json_write_id(out, item->call);
	json_write_labels(out, item->slow ? item->slow->labels
					  : tracer->profile->paths[item->path].labels);
	fputs(item->open ? ",\"open\":true" : "", out);
	if (item->slow) {
		if (explain_call(item->slow, &why, error))
			return -1;
		fputs(",\"why\":", out);
		json_text_write(out, why.text);
		json_write_blame(out, &item->slow->blocked_by);
		write_joined_steps(out, item->slow);
	}
	putc('}', out);
	return 0;
}

/* A record's time passed on no one thread, so it is an asynchronous slice. */
static int write_slice(struct tracer *tracer, const struct slice *slice, struct error *error)
{
	bool record = is_record(tracer, slice);
	size_t number = tracer->events;

	start_event(tracer, slice, record ? 'b' : 'X', slice->start);
	if (record)
		fprintf(tracer->out, ",\"id\":%zu", number);
	else
		write_micros(tracer->out, "dur", (quantity)slice->end - slice->start);
	if (!slice->step && write_arguments(tracer, slice->item, error))
		return -1;
	putc('}', tracer->out);
	if (record) {
		start_event(tracer, slice, 'e', slice->end);
		fprintf(tracer->out, ",\"id\":%zu}", number);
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

/* Finds the slice around this one, and cuts this one to lie inside that and after its siblings. */
static void fit(struct tracer *tracer, struct slice *slice, uint32_t innermost)
{
	quantity middle = ((quantity)slice->start + slice->end) / 2;

	for (; innermost; innermost = tracer->slices[innermost - 1].holder) {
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
	slice->holder = innermost;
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

int trace_write(FILE *out, const struct profile *profile, const struct view *view,
		struct error *error)
{
	struct tracer tracer = { out, profile,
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
	fprintf(out,
		"{\"displayTimeUnit\":\"ns\",\"otherData\":{\"originUnixNanos\":\"%" PRId64
		"\"},\"traceEvents\":[",
		tracer.origin_unix_nanos);
	if (profile->pid && profile->command) {
		fprintf(out,
			"\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%" PRId64
			",\"tid\":0,\"ts\":0,\"args\":{\"name\":",
			profile->pid);
		json_text_write(out, profile->command);
		fputs("}}", out);
		tracer.events++;
	}
	result = result ? result : write_slices(&tracer, error);
	fputs("\n]}\n", out);
	free(tracer.slices);
	free(list.items);
	return result;
}
