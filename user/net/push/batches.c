/* SPDX-License-Identifier: MIT */
#include "net/push/batches.h"

#include "base/now.h"
#include "format/export/pprof.h"
#include "profile/waits.h"

#include <limits.h>
#include <unistd.h>

/* Pyroscope's default limits. Its rate limiter would never accept a profile of over 2 MB. */
#define SAMPLES_MAX 16000
#define BYTES_MAX 1000000

/* The tags of the settings, with the host's name and the target's. */
static json_t *list_tags(const struct push_settings *push, const char *target)
{
	json_t *tags = json_object();
	char host[HOST_NAME_MAX + 1] = "";

	for (size_t index = 0; index < push->tags.count; index++)
		json_object_set_new(tags, push->tags.items[index].name,
				    json_string(push->tags.items[index].value));
	gethostname(host, sizeof(host) - 1);
	if (!json_object_get(tags, "host") && host[0] && !strpbrk(host, ",{}"))
		json_object_set_new(tags, "host", json_string(host));
	json_object_set_new(tags, "target", json_string(target));
	return tags;
}

static struct blob *make_header(const struct batch *batch, const char *application, json_t *tags,
				const struct pprof_parts *parts, struct error *error)
{
	json_t *name = json_string(application), *ends = json_array(), *header, *value;
	struct blob_builder builder = { 0 };
	const char *key, *separator = "{";
	FILE *out;
	int result;

	json_object_foreach(tags, key, value) {
		json_t *longer = json_sprintf("%s%s%s=%s", json_string_value(name), separator, key,
					      json_string_value(value));

		json_decref(name);
		name = longer;
		separator = ",";
	}
	for (size_t index = 0; index < parts->count; index++)
		json_array_append_new(ends, json_integer((json_int_t)parts->ends[index]));
	header = json_pack("{siss+sIsIso}", "version", SPOOL_VERSION, "name",
			   json_string_value(name), json_object_size(tags) ? "}" : "",
			   "fromUnixNanos", (json_int_t)batch->start_unix_nanos, "untilUnixNanos",
			   (json_int_t)batch->end_unix_nanos, "ends", ends);
	out = blob_stream(&builder, error);
	result = out && json_dumpf(header, out, JSON_COMPACT) == 0 && putc('\n', out) > 0
			 ? 0
			 : error_no_memory(error);
	json_decref(name);
	json_decref(header);
	return blob_finish(&builder, result, error);
}

static int upload(struct pusher *pusher, const struct batch *batch,
		  const struct push_settings *push, const struct profile *sum, struct error *error)
{
	const char *taken[PPROF_LABELS_MAX + 2] = { "service_name", "pyroscope_spy" }, *key;
	json_t *tags = list_tags(push, batch->target), *value;
	struct pprof_parts parts = {
		.samples_max = SAMPLES_MAX,
		.bytes_max = BYTES_MAX,
		.labels = { PPROF_LABELS_MAX - json_object_size(tags), { taken, 2, 0 }, 0 }
	};
	struct blob_builder builder = { 0 };
	struct blob *body, *header = NULL;
	FILE *out = blob_stream(&builder, error);
	bool is_empty;

	json_object_foreach(tags, key, value)
		taken[parts.labels.taken_names.count++] = key;
	body = blob_finish(&builder, out ? pprof_write_parts(out, sum, &parts, error) : -1, error);
	is_empty = body && !parts.count;
	if (is_empty)
		pusher_settle(pusher, OUTCOME_EMPTY, batch->windows, NULL);
	else if (body)
		header = make_header(batch, push->name ? push->name : batch->target, tags, &parts,
				     error);
	if (header)
		pusher_add(pusher,
			   (struct upload){ .start_unix_nanos = batch->start_unix_nanos,
					    .windows = batch->windows },
			   header, body, parts.labels.dropped);
	blob_drop(header);
	blob_drop(body);
	free(parts.ends);
	json_decref(tags);
	return header || is_empty ? 0 : -1;
}

static void close_batch(struct batches *batches, struct batch *batch,
			const struct settings *settings)
{
	struct profile *sum = merger_sum(batch->merger);
	struct error error;

	profile_hide_empty(sum);
	if (upload(batches->pusher, batch, settings->push, sum, &error))
		pusher_settle(batches->pusher, OUTCOME_UNWRITTEN, batch->windows, &error);
	merger_free(batch->merger);
	*batch = batches->items[--batches->count];
}

static struct batch *batch_for(struct batches *batches, const char *target,
			       const struct profile *window, int64_t patience_nanos,
			       struct error *error)
{
	struct batch *batch;

	for (size_t index = 0; index < batches->count; index++)
		if (strcmp(batches->items[index].target, target) == 0)
			return &batches->items[index];
	if (array_reserve(batches->items, batches->capacity, batches->count + 1, error))
		return NULL;
	batch = &batches->items[batches->count];
	*batch = (struct batch){ .merger = merger_new(error),
				 .start_unix_nanos = window->window.start_unix_nanos,
				 .due_nanos = clock_nanos(CLOCK_MONOTONIC) + patience_nanos };
	snprintf(batch->target, sizeof(batch->target), "%s", target);
	batches->count += batch->merger != NULL;
	return batch->merger ? batch : NULL;
}

void batches_add(struct batches *batches, const struct settings *settings, const char *target,
		 struct profile *window)
{
	int64_t interval = settings->push->interval_nanos, period = settings->window_nanos;
	struct error error;
	struct batch *batch = batch_for(batches, target, window, interval + period / 2, &error);

	if (!batch || waits_leave_out(window, &error) ||
	    merger_take(batch->merger, window, &error)) {
		pusher_settle(batches->pusher, OUTCOME_UNWRITTEN, 1, &error);
		return;
	}
	batch->windows++;
	batch->end_unix_nanos = window->window.start_unix_nanos + window->window.duration_nanos;
	if (batch->end_unix_nanos - batch->start_unix_nanos >= interval - period / 2)
		close_batch(batches, batch, settings);
}

void batches_close(struct batches *batches, const struct settings *settings, int64_t now_nanos)
{
	for (size_t index = batches->count; index-- > 0;)
		if (batches->items[index].due_nanos <= now_nanos)
			close_batch(batches, &batches->items[index], settings);
}
