/* SPDX-License-Identifier: MIT */
#include "format/saved/json_notes.h"

#include "profile/labels.h"

/* An id from here up is written as a string, because many readers would round the number. */
#define ID_AS_STRING_MIN (1ULL << 53)

void json_write_labels(struct json_writer *json, const struct words *labels)
{
	if (!labels)
		return;
	json_open_object(json, "labels");
	labels_for_each(key, labels)
		json_put_string(json, key, label_value(key));
	json_close_object(json);
}

void json_write_kind_and_labels(struct json_writer *json, const struct path *path)
{
	if (path->kind != PATH_SPAN)
		json_put_string(json, "kind", path_kind_names[path->kind]);
	json_write_labels(json, path->labels);
}

static void write_path(struct json_writer *json, const struct words *path)
{
	json_open_array(json, "path");
	words_for_each(name, path)
		json_put_string(json, NULL, name);
	json_close_array(json);
}

static void write_blame(struct json_writer *json, const char *key, const struct blame_list *list)
{
	if (!list->count)
		return;
	json_open_array(json, key);
	for (size_t index = 0; index < list->count; index++) {
		const struct blame *blame = &list->items[index];

		json_open_object(json, NULL);
		write_path(json, blame->is_outsider ? NULL : blame->path);
		if (blame->is_outsider)
			json_put_string(json, "process", words_last(blame->path));
		if (blame->culprit.pid) {
			json_put_number(json, "pid", blame->culprit.pid);
			json_put_number(json, "tid", blame->culprit.tid);
		}
		if (blame->period_nanos) {
			json_put_number(json, "quotaNanos", blame->quota_nanos);
			json_put_number(json, "periodNanos", blame->period_nanos);
		}
		json_put_string(json, "state", activity_names[blame->activity]);
		if (blame->syscall[0])
			json_put_string(json, "syscall", blame->syscall);
		json_put_number(json, "nanos", blame->nanos);
		json_close_object(json);
	}
	json_close_array(json);
}

void json_write_blame(struct json_writer *json, const struct blame_list *list)
{
	write_blame(json, "blockedBy", list);
}

void json_write_id(struct json_writer *json, const struct call *call)
{
	char digits[24];

	if (!call->has_id)
		return;
	if (call->id < ID_AS_STRING_MIN) {
		json_put_number(json, "id", call->id);
		return;
	}
	snprintf(digits, sizeof(digits), "%llu", (unsigned long long)call->id);
	json_put_string(json, "id", digits);
}

/* Leaves out the call's PID if it is `usual_pid`. */
static void write_call(struct json_writer *json, const struct call *call, const char *duration_key,
		       int64_t usual_pid)
{
	json_put_number(json, "startUnixNanos", call->start_unix_nanos);
	json_put_number(json, duration_key, call->duration_nanos);
	if (call->pid != usual_pid)
		json_put_number(json, "pid", call->pid);
	json_put_number(json, "tid", call->tid);
	json_write_id(json, call);
	if (call->holder_tid)
		json_put_number(json, "holderTid", call->holder_tid);
}

static void write_ranking(struct json_writer *json, const struct profile *profile, const char *key,
			  const char *duration_key, const struct call_ranking *ranking)
{
	if (!ranking->count)
		return;
	json_open_array(json, key);
	for (size_t index = 0; index < ranking->count; index++) {
		json_open_object(json, NULL);
		write_call(json, &ranking->calls[index], duration_key, profile->pid);
		json_close_object(json);
	}
	json_close_array(json);
}

void json_write_notes(struct json_writer *json, const struct profile *profile,
		      const struct notes *notes)
{
	if (!notes)
		return;
	json_write_blame(json, &notes->blocked_by);
	write_ranking(json, profile, "slowest", "durationNanos", &notes->slowest);
	write_ranking(json, profile, "openCalls", "ageNanos", &notes->open);
}

static void write_step(struct json_writer *json, const struct step *step)
{
	json_open_object(json, NULL);
	write_path(json, step->path);
	json_put_string(json, "kind", step_kind_names[step->kind]);
	if (step->syscall[0])
		json_put_string(json, "syscall", step->syscall);
	if (step->held_up)
		json_put_bool(json, "heldUp", true);
	json_put_number(json, "offsetNanos", step->offset_nanos);
	json_put_number(json, "durationNanos", step->duration_nanos);
	json_put_number(json, "count", step->count);
	json_close_object(json);
}

void json_write_slow_call(struct json_writer *json, const struct slow_call *slow, size_t span_id)
{
	quantity on_cpu_nanos =
		(quantity)slow->call.duration_nanos - slow->blocked_nanos - slow->run_queue_nanos;

	json_open_object(json, NULL);
	write_path(json, slow->path);
	json_put_number(json, "spanId", span_id);
	write_call(json, &slow->call, "durationNanos", 0);
	json_write_labels(json, slow->labels);
	json_put_number(json, "thresholdNanos", slow->threshold_nanos);
	if (slow->has_split) {
		json_put_number(json, "onCpuNanos", on_cpu_nanos > 0 ? on_cpu_nanos : 0);
		json_put_number(json, "blockedNanos", slow->blocked_nanos);
		json_put_number(json, "runQueueNanos", slow->run_queue_nanos);
	}
	json_write_blame(json, &slow->blocked_by);
	write_blame(json, "cpuTakenBy", &slow->cpu_taken_by);
	if (slow->partial)
		json_put_bool(json, "partial", true);
	json_open_array(json, "steps");
	for (size_t index = 0; index < slow->step_count; index++)
		write_step(json, &slow->steps[index]);
	json_close_array(json);
	json_close_object(json);
}
