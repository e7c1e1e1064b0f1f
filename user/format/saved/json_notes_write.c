/* SPDX-License-Identifier: MIT */
#include "format/json_text.h"
#include "format/saved/json_notes.h"
#include "profile/labels.h"

#include <inttypes.h>

/* Many readers would round a larger number. */
#define ID_AS_NUMBER_MAX (1ULL << 53)

void json_write_field(FILE *out, const char *name, quantity value)
{
	fputs_unlocked(",\"", out);
	fputs_unlocked(name, out);
	fputs_unlocked("\":", out);
	fputs_unlocked(quantity_exact(value).text, out);
}

void json_write_labels(FILE *out, const struct words *labels)
{
	labels_for_each(key, labels) {
		fputs(key == labels->text ? ",\"labels\":{" : ",", out);
		json_text_write(out, key);
		putc(':', out);
		json_text_write(out, label_value(key));
	}
	fputs(labels ? "}" : "", out);
}

void json_write_kind_and_labels(FILE *out, const struct path *path)
{
	if (path->kind != PATH_SPAN)
		fprintf(out, ",\"kind\":\"%s\"", path_kind_names[path->kind]);
	json_write_labels(out, path->labels);
}

/* Opens an object. */
static void write_path(FILE *out, const struct words *path)
{
	fputs("{\"path\":[", out);
	words_for_each(name, path) {
		fputs(name == path->text ? "" : ",", out);
		json_text_write(out, name);
	}
	putc(']', out);
}

static void write_syscall(FILE *out, const char *name)
{
	if (!name[0])
		return;
	fputs(",\"syscall\":", out);
	json_text_write(out, name);
}

void json_write_blame(FILE *out, const struct blame_list *list)
{
	for (size_t index = 0; index < list->count; index++) {
		const struct blame *blame = &list->items[index];

		fputs(index ? "," : ",\"blockedBy\":[", out);
		write_path(out, blame->path);
		fprintf(out, ",\"state\":\"%s\"", activity_names[blame->activity]);
		write_syscall(out, blame->syscall);
		json_write_field(out, "nanos", blame->nanos);
		putc('}', out);
	}
	fputs(list->count ? "]" : "", out);
}

void json_write_id(FILE *out, const struct call *call)
{
	if (call->has_id)
		fprintf(out,
			call->id < ID_AS_NUMBER_MAX ? ",\"id\":%" PRIu64
						    : ",\"id\":\"%" PRIu64 "\"",
			call->id);
}

static void write_call(FILE *out, const struct call *call, const char *duration, int64_t usual_pid)
{
	fputs_unlocked("\"startUnixNanos\":", out);
	fputs_unlocked(quantity_exact(call->start_unix_nanos).text, out);
	json_write_field(out, duration, call->duration_nanos);
	if (call->pid != usual_pid)
		json_write_field(out, "pid", call->pid);
	json_write_field(out, "tid", call->tid);
	json_write_id(out, call);
}

static void write_ranking(FILE *out, const struct profile *profile, const char *name,
			  const char *duration, const struct call_ranking *ranking)
{
	if (!ranking->count)
		return;
	fprintf(out, ",\"%s\":[", name);
	for (size_t index = 0; index < ranking->count; index++) {
		fputs_unlocked(index ? ",{" : "{", out);
		write_call(out, &ranking->calls[index], duration, profile->pid);
		putc('}', out);
	}
	putc(']', out);
}

void json_write_notes(FILE *out, const struct profile *profile, const struct notes *notes)
{
	if (!notes)
		return;
	json_write_blame(out, &notes->blocked_by);
	write_ranking(out, profile, "slowest", "durationNanos", &notes->slowest);
	write_ranking(out, profile, "openCalls", "ageNanos", &notes->open);
}

static void write_steps(FILE *out, const struct slow_call *slow)
{
	fputs(",\"steps\":[", out);
	for (size_t index = 0; index < slow->step_count; index++) {
		const struct step *step = &slow->steps[index];

		fputs(index ? "," : "", out);
		write_path(out, step->path);
		fprintf(out, ",\"kind\":\"%s\"", step_kind_names[step->kind]);
		write_syscall(out, step->syscall);
		fputs(step->held_up ? ",\"heldUp\":true" : "", out);
		json_write_field(out, "offsetNanos", step->offset_nanos);
		json_write_field(out, "durationNanos", step->duration_nanos);
		json_write_field(out, "count", step->count);
		putc('}', out);
	}
	putc(']', out);
}

void json_write_slow_call(FILE *out, const struct slow_call *slow, size_t span_id)
{
	quantity off_cpu_nanos = (quantity)slow->blocked_nanos + slow->run_queue_nanos;

	write_path(out, slow->path);
	fprintf(out, ",\"spanId\":%zu,", span_id);
	write_call(out, &slow->call, "durationNanos", 0);
	json_write_labels(out, slow->labels);
	json_write_field(out, "thresholdNanos", slow->threshold_nanos);
	if (slow->has_split) {
		json_write_field(out, "onCpuNanos",
				 slow->call.duration_nanos > off_cpu_nanos
					 ? slow->call.duration_nanos - off_cpu_nanos
					 : 0);
		json_write_field(out, "blockedNanos", slow->blocked_nanos);
		json_write_field(out, "runQueueNanos", slow->run_queue_nanos);
	}
	json_write_blame(out, &slow->blocked_by);
	fputs(slow->partial ? ",\"partial\":true" : "", out);
	write_steps(out, slow);
	putc('}', out);
}
