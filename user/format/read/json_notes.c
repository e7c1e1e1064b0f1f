/* SPDX-License-Identifier: MIT */
#include "format/read/json_notes.h"

#include "format/read/json_field.h"
#include "profile/labels.h"

#include <errno.h>
#include <stdio.h>

/* This is 73 years, and a few such times can be added without overflow. */
#define NANOS_MAX (1LL << 61)

/* Finds a field's string among `names`. A missing field chooses the first. */
static int read_choice(const struct json_node *object, const char *field, const char *const *names,
		       int count, int *choice, struct error *error)
{
	const struct json_node *value = json_member(object, field);

	*choice = 0;
	if (!value)
		return 0;
	if (!json_text(value))
		return json_field_wrong_type(value, field, "a string", error);
	for (; *choice < count; ++*choice)
		if (strcmp(value->text, names[*choice]) == 0)
			return 0;
	return error_set(error, "\"%s\" is '%.40s', which this spanbpf does not know; upgrade it",
			 field, value->text);
}

static int read_labels(const struct json_node *object, struct words **labels, struct error *error)
{
	const struct json_node *members = json_member(object, "labels");

	if (members && members->type != JSON_NODE_OBJECT)
		return json_field_wrong_type(members, "labels", "an object", error);
	json_for_each(value, members) {
		if (!json_text(value))
			return error_set(error, "\"labels\" must hold strings; " JSON_FIELD_REMEDY);
		if (labels_set(labels, value->key, value->key_length, value->text, value->length,
			       error))
			return -1;
	}
	return 0;
}

int json_read_kind_and_labels(const struct json_node *span, struct path_identity *identity,
			      const char **field, struct error *error)
{
	int kind;

	if (read_choice(span, *field = "kind", path_kind_names, PATH_KINDS, &kind, error))
		return -1;
	identity->kind = kind;
	*field = "labels";
	return read_labels(span, &identity->labels, error);
}

static int read_words(const struct json_node *object, const char *field, struct words **words,
		      struct error *error)
{
	const struct json_node *names = json_member(object, field);

	if (!json_is(names, JSON_NODE_ARRAY))
		return json_field_wrong_type(names, field, "an array", error);
	json_for_each(name, names) {
		if (!json_text(name) || json_count(names) > PROFILE_DEPTH_MAX)
			return error_set(error,
					 "\"%s\" must hold the names of a path; " JSON_FIELD_REMEDY,
					 field);
		if (words_append(words, name->text, name->length, error))
			return -1;
	}
	return 0;
}

static int read_syscall(const struct json_node *object, char name[SYSCALL_NAME_BYTES],
			struct error *error)
{
	const struct json_node *value = json_member(object, "syscall");

	if (value && (!json_text(value) || value->length >= SYSCALL_NAME_BYTES))
		return error_set(error,
				 "\"syscall\" must be a system call's name; " JSON_FIELD_REMEDY);
	snprintf(name, SYSCALL_NAME_BYTES, "%s", value ? value->text : "");
	return 0;
}

/* An id of 2^53 or more is saved as a string. */
static int read_id(const struct json_node *object, bool *has_id, uint64_t *id, struct error *error)
{
	const struct json_node *value = json_member(object, "id");
	const char *text = json_text(value);
	int64_t number;

	*has_id = value != NULL;
	if (!text) {
		if (json_field_whole(object, "id", JSON_OPTIONAL, INT64_MAX, &number, error))
			return -1;
		*id = (uint64_t)number;
		return 0;
	}
	errno = 0;
	*id = strtoull(text, NULL, 10);
	if (errno || !text[0] || text[strspn(text, "0123456789")])
		return error_set(error,
				 "\"id\" must be a whole number of 64 bits; " JSON_FIELD_REMEDY);
	return 0;
}

static int read_culprit(const struct json_node *item, struct culprit *culprit, struct error *error)
{
	const struct json_node *thread = json_member(item, "thread");
	int64_t pid, tid;

	if (thread && (!json_text(thread) || thread->length >= sizeof(culprit->thread)))
		return error_set(error, "\"thread\" must be a thread's name; " JSON_FIELD_REMEDY);
	if (json_field_whole(item, "pid", JSON_OPTIONAL, UINT32_MAX, &pid, error) ||
	    json_field_whole(item, "tid", JSON_OPTIONAL, UINT32_MAX, &tid, error))
		return -1;
	*culprit = (struct culprit){ .pid = (uint32_t)pid, .tid = (uint32_t)tid };
	snprintf(culprit->thread, sizeof(culprit->thread), "%s", thread ? thread->text : "");
	return read_id(item, &culprit->has_id, &culprit->id, error);
}

/* Reads what an item has in place of a path of spans, or besides it. */
static int read_subject(const struct json_node *item, struct blame *blame, struct error *error)
{
	const struct json_node *process = json_member(item, "process");
	int64_t usual;

	if (process && !json_text(process))
		return json_field_wrong_type(process, "process", "a string", error);
	if ((process && words_append(&blame->path, process->text, process->length, error)) ||
	    (json_member(item, "after") && read_words(item, "after", &blame->after, error)) ||
	    (json_member(item, "functions") &&
	     read_words(item, "functions", &blame->functions, error)) ||
	    json_field_whole(item, "usualFunctions", JSON_OPTIONAL, UINT32_MAX, &usual, error) ||
	    json_field_whole(item, "quotaNanos", JSON_OPTIONAL, NANOS_MAX, &blame->quota_nanos,
			     error) ||
	    json_field_whole(item, "periodNanos", JSON_OPTIONAL, NANOS_MAX, &blame->period_nanos,
			     error))
		return -1;
	blame->is_outsider = process != NULL;
	blame->usual_functions = (uint32_t)usual;
	return read_culprit(item, &blame->culprit, error);
}

static int read_blame(const struct json_node *object, const char *field, struct blame_list *list,
		      struct error *error)
{
	const struct json_node *items = json_member(object, field);

	if (json_field_objects(items, field, error))
		return -1;
	json_for_each(item, items) {
		struct blame blame = { 0 };
		quantity nanos = 0;
		int activity = 0, result;

		result = read_words(item, "path", &blame.path, error) ||
			 read_subject(item, &blame, error) ||
			 read_choice(item, "state", activity_names, ACTIVITY_KINDS, &activity,
				     error) ||
			 read_syscall(item, blame.syscall, error) ||
			 json_field_number(json_member(item, "nanos"), "nanos", 0, &nanos, error);
		blame.activity = activity;
		blame.nanos = (double)nanos;
		result = result || blame_add(list, &blame, error);
		words_drop(blame.path);
		words_drop(blame.functions);
		words_drop(blame.after);
		if (result)
			return -1;
	}
	return 0;
}

static int read_call(const struct json_node *object, const char *duration, struct call *call,
		     struct error *error)
{
	int64_t pid, tid;

	if (json_field_whole(object, "startUnixNanos", 0, 2 * NANOS_MAX, &call->start_unix_nanos,
			     error) ||
	    json_field_whole(object, duration, 0, NANOS_MAX, &call->duration_nanos, error) ||
	    json_field_whole(object, "pid", JSON_OPTIONAL, UINT32_MAX, &pid, error) ||
	    json_field_whole(object, "tid", JSON_OPTIONAL, UINT32_MAX, &tid, error))
		return -1;
	call->pid = (uint32_t)pid;
	call->tid = (uint32_t)tid;
	return read_id(object, &call->has_id, &call->id, error);
}

static int read_ranking(const struct json_node *span, const char *field, const char *duration,
			struct call_ranking *ranking, struct error *error)
{
	const struct json_node *calls = json_member(span, field);
	struct call call;

	if (json_field_objects(calls, field, error))
		return -1;
	json_for_each(item, calls) {
		if (read_call(item, duration, &call, error))
			return error_prefix(error, "\"%s\"", field);
		call_rank(ranking, &call);
	}
	return 0;
}

static int read_stuck(const struct json_node *object, struct stuck_chain *chain,
		      struct error *error)
{
	const struct json_node *threads;

	if (object->type != JSON_NODE_OBJECT)
		return json_field_wrong_type(object, "stuck", "an object", error);
	threads = json_member(object, "threads");
	stuck_release(chain);
	if (json_field_whole(object, "unixNanos", 0, 2 * NANOS_MAX, &chain->unix_nanos, error) ||
	    json_field_objects(threads, "threads", error))
		return -1;
	json_for_each(item, threads) {
		struct stuck_thread thread = { 0 };
		int64_t tid = 0;
		int result = json_field_whole(item, "tid", 0, UINT32_MAX, &tid, error) ||
			     read_words(item, "path", &thread.path, error) ||
			     read_syscall(item, thread.syscall, error);

		thread.tid = (uint32_t)tid;
		result = result || stuck_add(chain, &thread, error);
		words_drop(thread.path);
		if (result)
			return -1;
	}
	return 0;
}

/* These come only with --why. */
static int read_own_notes(const struct json_node *span, struct notes **notes, const char **field,
			  struct error *error)
{
	const struct json_node *stuck = json_member(span, *field = "stuck");

	if (stuck && (!notes_make(notes, error) || read_stuck(stuck, &(*notes)->stuck, error)))
		return -1;
	for (int list = 0; list < OWN_LISTS; list++)
		if (json_member(span, *field = own_list_names[list]) &&
		    (!notes_make(notes, error) ||
		     read_blame(span, *field, &(*notes)->own[list], error)))
			return -1;
	return 0;
}

int json_read_notes(const struct json_node *span, struct notes **notes, const char **field,
		    struct error *error)
{
	if (json_member(span, "blockedNanos") && read_own_notes(span, notes, field, error))
		return -1;
	if (!json_member(span, "slowest") && !json_member(span, "openCalls") &&
	    !json_member(span, "blockedBy"))
		return 0;
	if (!notes_make(notes, error) ||
	    read_ranking(span, *field = "slowest", "durationNanos", &(*notes)->slowest, error) ||
	    read_ranking(span, *field = "openCalls", "ageNanos", &(*notes)->open, error))
		return -1;
	return read_blame(span, *field = "blockedBy", &(*notes)->blocked_by, error);
}

static int read_steps(const struct json_node *steps, struct slow_call *slow, struct error *error)
{
	if (json_field_objects(steps, "steps", error))
		return -1;
	json_for_each(item, steps) {
		struct step step = { .held_up =
					     json_is(json_member(item, "heldUp"), JSON_NODE_TRUE) };
		int kind = 0, result;

		result = read_words(item, "path", &step.path, error) ||
			 read_choice(item, "kind", step_kind_names, STEP_KINDS, &kind, error) ||
			 read_syscall(item, step.syscall, error) ||
			 json_field_whole(item, "offsetNanos", JSON_SIGNED, NANOS_MAX,
					  &step.offset_nanos, error) ||
			 json_field_whole(item, "durationNanos", 0, NANOS_MAX, &step.duration_nanos,
					  error) ||
			 json_field_whole(item, "count", 0, NANOS_MAX, &step.count, error);
		step.kind = kind;
		result = result || slow_call_add_step(slow, &step, error);
		words_drop(step.path);
		if (result)
			return -1;
	}
	return 0;
}

int json_read_slow_call(const struct json_node *object, struct slow_call *slow, int64_t *span_id,
			struct error *error)
{
	if (object->type != JSON_NODE_OBJECT)
		return error_set(error, "\"slowCalls\" must hold objects; " JSON_FIELD_REMEDY);
	slow->has_split = json_member(object, "blockedNanos") != NULL;
	slow->partial = json_is(json_member(object, "partial"), JSON_NODE_TRUE);
	if (json_field_whole(object, "spanId", 0, INT64_MAX, span_id, error) ||
	    read_words(object, "path", &slow->path, error) ||
	    read_labels(object, &slow->labels, error) ||
	    read_call(object, "durationNanos", &slow->call, error) ||
	    json_field_whole(object, "thresholdNanos", JSON_OPTIONAL, NANOS_MAX,
			     &slow->threshold_nanos, error) ||
	    json_field_whole(object, "blockedNanos", JSON_OPTIONAL, NANOS_MAX, &slow->blocked_nanos,
			     error) ||
	    json_field_whole(object, "runQueueNanos", JSON_OPTIONAL, NANOS_MAX,
			     &slow->run_queue_nanos, error) ||
	    read_blame(object, "blockedBy", &slow->blocked_by, error) ||
	    read_blame(object, "cpuTakenBy", &slow->cpu_taken_by, error) ||
	    read_blame(object, "ran", &slow->ran, error))
		return -1;
	return read_steps(json_member(object, "steps"), slow, error);
}
