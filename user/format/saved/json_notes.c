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

static void write_words(struct json_writer *json, const char *key, const struct words *words)
{
	json_open_array(json, key);
	words_for_each(word, words)
		json_put_string(json, NULL, word);
	json_close_array(json);
}

static void write_id(struct json_writer *json, uint64_t id)
{
	char digits[24];

	if (id < ID_AS_STRING_MIN) {
		json_put_number(json, "id", id);
		return;
	}
	snprintf(digits, sizeof(digits), "%llu", (unsigned long long)id);
	json_put_string(json, "id", digits);
}

void json_write_culprit(struct json_writer *json, const struct culprit *culprit)
{
	if (!culprit->pid)
		return;
	json_put_number(json, "pid", culprit->pid);
	json_put_number(json, "tid", culprit->tid);
	if (culprit->thread[0])
		json_put_string(json, "thread", culprit->thread);
	if (culprit->has_id)
		write_id(json, culprit->id);
}

static void write_blame(struct json_writer *json, const char *key, const struct blame_list *list)
{
	if (!list->count)
		return;
	json_open_array(json, key);
	for (size_t index = 0; index < list->count; index++) {
		const struct blame *blame = &list->items[index];

		json_open_object(json, NULL);
		write_words(json, "path", blame->is_outsider ? NULL : blame->path);
		if (blame->is_outsider)
			json_put_string(json, "process", words_last(blame->path));
		json_write_culprit(json, &blame->culprit);
		if (blame->after)
			write_words(json, "after", blame->after);
		if (blame->functions) {
			write_words(json, "functions", blame->functions);
			json_put_number(json, "usualFunctions", blame->usual_functions);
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
	if (call->has_id)
		write_id(json, call->id);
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

static void write_stuck(struct json_writer *json, const struct stuck_chain *chain)
{
	if (!chain->count)
		return;
	json_open_object(json, "stuck");
	json_put_number(json, "unixNanos", chain->unix_nanos);
	json_open_array(json, "threads");
	for (size_t index = 0; index < chain->count; index++) {
		json_open_object(json, NULL);
		json_put_number(json, "tid", chain->threads[index].tid);
		write_words(json, "path", chain->threads[index].path);
		if (chain->threads[index].syscall[0])
			json_put_string(json, "syscall", chain->threads[index].syscall);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

void json_write_notes(struct json_writer *json, const struct profile *profile,
		      const struct notes *notes)
{
	if (!notes)
		return;
	json_write_blame(json, &notes->blocked_by);
	for (int list = 0; list < OWN_LISTS; list++)
		write_blame(json, own_list_names[list], &notes->own[list]);
	write_stuck(json, &notes->stuck);
	write_ranking(json, profile, "slowest", "durationNanos", &notes->slowest);
	write_ranking(json, profile, "openCalls", "ageNanos", &notes->open);
}

static void write_step(struct json_writer *json, const struct step *step)
{
	json_open_object(json, NULL);
	write_words(json, "path", step->path);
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
	write_words(json, "path", slow->path);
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
	write_blame(json, "ran", &slow->ran);
	if (slow->partial)
		json_put_bool(json, "partial", true);
	json_open_array(json, "steps");
	for (size_t index = 0; index < slow->step_count; index++)
		write_step(json, &slow->steps[index]);
	json_close_array(json);
	json_close_object(json);
}
