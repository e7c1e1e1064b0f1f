/* SPDX-License-Identifier: MIT */
#include "format/read/json_field.h"
#include "format/saved/json_notes.h"
#include "profile/labels.h"

#include <errno.h>
#include <math.h>

#define REMEDY "correct it, or save the profile again"
/* A few of these can be added without overflow; it is 73 years. */
#define NANOS_MAX (1LL << 61)

static int read_whole(const json_t *object, const char *field, unsigned int rules, int64_t most,
		      int64_t *whole, struct error *error)
{
	quantity number;

	if (json_field_number(json_object_get(object, field), field, rules | JSON_WHOLE, &number,
			      error))
		return -1;
	if (fabsl(number) > most)
		return error_set(error, "\"%s\" is too large; " REMEDY, field);
	*whole = (int64_t)number;
	return 0;
}

static int read_choice(const json_t *object, const char *field, const char *const *names, int count,
		       int *choice, struct error *error)
{
	const json_t *value = json_object_get(object, field);

	*choice = 0;
	if (!value)
		return 0;
	if (!json_is_string(value))
		return json_field_wrong_type(value, field, "a string", error);
	for (; *choice < count; ++*choice)
		if (strcmp(json_string_value(value), names[*choice]) == 0)
			return 0;
	return error_set(error, "\"%s\" is '%.40s', which this spanbpf does not know; upgrade it",
			 field, json_string_value(value));
}

/* NULL is an empty one. */
static int check_objects(const json_t *array, const char *field, struct error *error)
{
	if (array && !json_is_array(array))
		return json_field_wrong_type(array, field, "an array", error);
	for (size_t index = 0; index < json_array_size(array); index++)
		if (!json_is_object(json_array_get(array, index)))
			return error_set(error, "\"%s\" must hold objects; " REMEDY, field);
	return 0;
}

static int read_labels(const json_t *object, struct words **labels, struct error *error)
{
	json_t *members = json_object_get(object, "labels"), *value;
	const char *key;

	if (members && !json_is_object(members))
		return json_field_wrong_type(members, "labels", "an object", error);
	json_object_foreach(members, key, value) {
		if (!json_is_string(value))
			return error_set(error, "\"labels\" must hold strings; " REMEDY);
		if (labels_set(labels, key, strlen(key), json_string_value(value),
			       json_string_length(value), error))
			return -1;
	}
	return 0;
}

int json_read_kind_and_labels(const json_t *span, struct path_identity *identity,
			      const char **field, struct error *error)
{
	int kind;

	if (read_choice(span, *field = "kind", path_kind_names, PATH_KINDS, &kind, error))
		return -1;
	identity->kind = kind;
	*field = "labels";
	return read_labels(span, &identity->labels, error);
}

static int read_path(const json_t *object, struct words **path, struct error *error)
{
	const json_t *names = json_object_get(object, "path");

	if (!json_is_array(names))
		return json_field_wrong_type(names, "path", "an array", error);
	for (size_t index = 0; index < json_array_size(names); index++) {
		const json_t *name = json_array_get(names, index);

		if (!json_is_string(name) || index >= PROFILE_DEPTH_MAX)
			return error_set(error, "\"path\" must hold the names of a path; " REMEDY);
		if (words_append(path, json_string_value(name), json_string_length(name), error))
			return -1;
	}
	return 0;
}

static int read_syscall(const json_t *object, char name[SYSCALL_NAME_BYTES], struct error *error)
{
	const json_t *value = json_object_get(object, "syscall");

	if (value && (!json_is_string(value) || json_string_length(value) >= SYSCALL_NAME_BYTES))
		return error_set(error, "\"syscall\" must be a system call's name; " REMEDY);
	snprintf(name, SYSCALL_NAME_BYTES, "%s", value ? json_string_value(value) : "");
	return 0;
}

static int read_blame(const json_t *items, struct blame_list *list, struct error *error)
{
	int result = check_objects(items, "blockedBy", error);

	for (size_t index = 0; result == 0 && index < json_array_size(items); index++) {
		const json_t *item = json_array_get(items, index);
		struct blame blame = { 0 };
		quantity nanos = 0;
		int activity = 0;

		result = read_path(item, &blame.path, error) ||
			 read_choice(item, "state", activity_names, ACTIVITY_KINDS, &activity,
				     error) ||
			 read_syscall(item, blame.syscall, error) ||
			 json_field_number(json_object_get(item, "nanos"), "nanos", 0, &nanos,
					   error);
		blame.activity = activity;
		blame.nanos = (double)nanos;
		result = result || blame_add(list, &blame, error);
		words_drop(blame.path);
	}
	return result ? -1 : 0;
}

static int read_id(const json_t *object, struct call *call, struct error *error)
{
	const json_t *value = json_object_get(object, "id");
	const char *text = json_string_value(value);
	int64_t number;

	call->has_id = value != NULL;
	if (!text) {
		if (read_whole(object, "id", JSON_OPTIONAL, INT64_MAX, &number, error))
			return -1;
		call->id = (uint64_t)number;
		return 0;
	}
	errno = 0;
	call->id = strtoull(text, NULL, 10);
	if (errno || !text[0] || text[strspn(text, "0123456789")])
		return error_set(error,
				 "a call's \"id\" must be a whole number of 64 bits; " REMEDY);
	return 0;
}

static int read_call(const json_t *object, const char *duration, struct call *call,
		     struct error *error)
{
	int64_t pid, tid;

	if (read_whole(object, "startUnixNanos", 0, 2 * NANOS_MAX, &call->start_unix_nanos,
		       error) ||
	    read_whole(object, duration, 0, NANOS_MAX, &call->duration_nanos, error) ||
	    read_whole(object, "pid", JSON_OPTIONAL, UINT32_MAX, &pid, error) ||
	    read_whole(object, "tid", JSON_OPTIONAL, UINT32_MAX, &tid, error))
		return -1;
	call->pid = (uint32_t)pid;
	call->tid = (uint32_t)tid;
	return read_id(object, call, error);
}

static int read_ranking(const json_t *span, const char *field, const char *duration,
			struct call_ranking *ranking, struct error *error)
{
	const json_t *calls = json_object_get(span, field);
	struct call call;

	if (check_objects(calls, field, error))
		return -1;
	for (size_t index = 0; index < json_array_size(calls); index++) {
		if (read_call(json_array_get(calls, index), duration, &call, error))
			return error_prefix(error, "\"%s\"", field);
		call_rank(ranking, &call);
	}
	return 0;
}

int json_read_notes(const json_t *span, struct notes **notes, const char **field,
		    struct error *error)
{
	if (!json_object_get(span, "slowest") && !json_object_get(span, "openCalls") &&
	    !json_object_get(span, "blockedBy"))
		return 0;
	if (!notes_make(notes, error) ||
	    read_ranking(span, *field = "slowest", "durationNanos", &(*notes)->slowest, error) ||
	    read_ranking(span, *field = "openCalls", "ageNanos", &(*notes)->open, error))
		return -1;
	return read_blame(json_object_get(span, *field = "blockedBy"), &(*notes)->blocked_by,
			  error);
}

static int read_steps(const json_t *steps, struct slow_call *slow, struct error *error)
{
	int result = check_objects(steps, "steps", error);

	for (size_t index = 0; result == 0 && index < json_array_size(steps); index++) {
		const json_t *item = json_array_get(steps, index);
		struct step step = { .held_up = json_is_true(json_object_get(item, "heldUp")) };
		int kind = 0;

		result = read_path(item, &step.path, error) ||
			 read_choice(item, "kind", step_kind_names, STEP_KINDS, &kind, error) ||
			 read_syscall(item, step.syscall, error) ||
			 read_whole(item, "offsetNanos", JSON_SIGNED, NANOS_MAX, &step.offset_nanos,
				    error) ||
			 read_whole(item, "durationNanos", 0, NANOS_MAX, &step.duration_nanos,
				    error) ||
			 read_whole(item, "count", 0, NANOS_MAX, &step.count, error);
		step.kind = kind;
		result = result || slow_call_add_step(slow, &step, error);
		words_drop(step.path);
	}
	return result ? -1 : 0;
}

int json_read_slow_call(const json_t *object, struct slow_call *slow, int64_t *span_id,
			struct error *error)
{
	if (!json_is_object(object))
		return error_set(error, "\"slowCalls\" must hold objects; " REMEDY);
	slow->has_split = json_object_get(object, "blockedNanos") != NULL;
	slow->partial = json_is_true(json_object_get(object, "partial"));
	if (read_whole(object, "spanId", 0, INT64_MAX, span_id, error) ||
	    read_path(object, &slow->path, error) || read_labels(object, &slow->labels, error) ||
	    read_call(object, "durationNanos", &slow->call, error) ||
	    read_whole(object, "thresholdNanos", JSON_OPTIONAL, NANOS_MAX, &slow->threshold_nanos,
		       error) ||
	    read_whole(object, "blockedNanos", JSON_OPTIONAL, NANOS_MAX, &slow->blocked_nanos,
		       error) ||
	    read_whole(object, "runQueueNanos", JSON_OPTIONAL, NANOS_MAX, &slow->run_queue_nanos,
		       error) ||
	    read_blame(json_object_get(object, "blockedBy"), &slow->blocked_by, error))
		return -1;
	return read_steps(json_object_get(object, "steps"), slow, error);
}
