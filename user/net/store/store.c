/* SPDX-License-Identifier: MIT */
#include "net/store/store.h"

#include "agent/settings/packing.h"
#include "base/log.h"
#include "base/now.h"
#include "format/saved/packed.h"

#include <malloc.h>

#define SERIES_IDLE_NANOS (3600 * NANOS_PER_SECOND)
#define PULL_BYTES_MAX (64UL << 20)
#define PULL_GRACE_NANOS (10 * NANOS_PER_SECOND)
/*
 * Adding up windows leaves holes in the heap. Trimming costs page faults, so it is done rarely.
 */
#define WINDOWS_PER_TRIM 8

int store_start(struct store *store, int channel, struct error *error)
{
	*store = (struct store){ .channel = channel,
				 .settings = settings_new(error),
				 .batches.pusher = &store->pusher,
				 .rendering = PTHREAD_MUTEX_INITIALIZER,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .pulled = PTHREAD_COND_INITIALIZER };
	history_init(&store->history);
	return !store->settings || pusher_start(&store->pusher, error) ||
			       reporter_start(&store->reporter, error)
		       ? -1
		       : 0;
}

void store_stop(struct store *store)
{
	batches_close(&store->batches, store->settings, INT64_MAX);
	free(store->batches.items);
	history_release(&store->history);
	reporter_stop(&store->reporter);
	pusher_stop(&store->pusher);
	series_release(&store->series);
	settings_drop(store->settings);
	blob_drop(store->status);
}

static bool has_same_labels(const struct listen_settings *first,
			    const struct listen_settings *second)
{
	size_t count = first ? first->labels.count : 0;

	if (count != (second ? second->labels.count : 0))
		return false;
	for (size_t index = 0; index < count; index++)
		if (strcmp(first->labels.items[index], second->labels.items[index]) != 0)
			return false;
	return true;
}

static void take_settings(struct store *store, const struct blob *packed)
{
	struct error error;
	struct settings *settings = settings_unpack(packed, &error);
	const struct webhook_settings *webhook;
	const struct listen_settings *listen;

	if (!settings) {
		log_if_new(&store->last_failure, &error);
		return;
	}
	if (!settings_same_section(&schema_push, store->settings->push, settings->push))
		batches_close(&store->batches, store->settings, INT64_MAX);
	webhook = settings->dumps ? settings->dumps->webhook : NULL;
	worker_configure(&store->pusher.worker, settings,
			 settings->push ? &settings->push->client : NULL);
	worker_configure(&store->reporter.worker, settings, webhook ? &webhook->client : NULL);
	/* With no `listen`, nothing can ask for the history. */
	listen = settings->listen;
	history_configure(&store->history, settings->state_directory,
			  listen ? listen->history_nanos : 0,
			  listen ? (size_t)listen->history_bytes : 0);
	pthread_mutex_lock(&store->lock);
	for (size_t index = 0; index < settings->targets.count; index++)
		if (!series_of_target(&store->series, settings->targets.items[index].name, &error))
			log_if_new(&store->last_failure, &error);
	if (!has_same_labels(store->settings->listen, settings->listen))
		series_expire(&store->series, INT64_MAX);
	settings_drop(store->settings);
	store->settings = settings;
	pthread_mutex_unlock(&store->lock);
}

static int keep_window(struct store *store, const struct message *message, struct profile *window,
		       struct error *error)
{
	struct kept_window kept;
	int result =
		kept_window_make(&kept, message->header.target, window, message->body, error) ||
		history_add_window(&store->history, &kept, error);

	kept_window_release(&kept);
	return result;
}

/* The window is counted and marked as pending under one lock, so that /metrics always adds up. */
static void take_window(struct store *store, const struct message *message)
{
	const char *target = message->header.target;
	struct error error;
	struct profile *window = packed_read(message->body, &error);
	bool failed = !window;

	pthread_mutex_lock(&store->lock);
	if (window && store->settings->listen)
		failed = series_add(&store->series, store->settings, target, window,
				    clock_nanos(CLOCK_MONOTONIC), &error);
	if (window && store->settings->push)
		pusher_expect(&store->pusher);
	pthread_mutex_unlock(&store->lock);
	if (window && store->settings->listen)
		failed |= keep_window(store, message, window, &error);
	if (window && store->settings->push)
		batches_add(&store->batches, store->settings, target, window);
	profile_free(window);
	if (failed) {
		log_if_new(&store->last_failure, &error);
		pthread_mutex_lock(&store->lock);
		store->failed_windows++;
		pthread_mutex_unlock(&store->lock);
	}
	if (++store->windows_taken % WINDOWS_PER_TRIM == 0)
		malloc_trim(0);
}

static void take_annotation(struct store *store, const struct message *message)
{
	const struct annotation_message *body =
		(const struct annotation_message *)message->body->bytes;
	struct annotation annotation = { .kind = body->kind,
					 .start_unix_nanos = body->unix_nanos,
					 .end_unix_nanos = body->unix_nanos,
					 .count = body->count,
					 .subject = "",
					 .text = body->text };
	struct error error;

	if (history_add_annotation(&store->history, message->header.target, &annotation, &error))
		log_if_new(&store->last_failure, &error);
}

static int add_slice(struct pull *pull, const struct message *message)
{
	struct kept_window kept = { .bytes = blob_hold(message->body) };
	struct error ignored;

	memcpy(kept.target, message->header.target, sizeof(kept.target));
	return window_list_add(&pull->slices, &kept, &ignored);
}

static void take_for_pulls(struct store *store, const struct message *message)
{
	pthread_mutex_lock(&store->lock);
	for (struct pull *pull = store->pulls; pull < store->pulls + PULLS_MAX; pull++) {
		if (!(message->header.pulls >> (pull - store->pulls) & 1))
			continue;
		if (message->header.kind == MESSAGE_PULL_DONE) {
			pull->is_running = false;
			pull->is_partial |= message->header.number != 0;
			pthread_cond_broadcast(&store->pulled);
		} else if (pull->is_awaited &&
			   (!pull->target || strcmp(pull->target, message->header.target) == 0)) {
			pull->is_partial |=
				pull->slices.bytes > PULL_BYTES_MAX || add_slice(pull, message);
		}
	}
	pthread_mutex_unlock(&store->lock);
}

void store_take(struct store *store, struct message *message)
{
	switch (message->header.kind) {
	case MESSAGE_SETTINGS:
		take_settings(store, message->body);
		break;
	case MESSAGE_SPOOL:
		pusher_use_spool(&store->pusher, message->descriptor);
		message->descriptor = -1;
		break;
	case MESSAGE_HISTORY:
		history_use_directory(&store->history, message->descriptor);
		message->descriptor = -1;
		break;
	case MESSAGE_ANNOTATION:
		take_annotation(store, message);
		break;
	case MESSAGE_STATUS:
		pthread_mutex_lock(&store->lock);
		blob_drop(store->status);
		store->status = blob_hold(message->body);
		pthread_mutex_unlock(&store->lock);
		break;
	case MESSAGE_WINDOW:
		take_window(store, message);
		break;
	case MESSAGE_REPORT:
		reporter_add(&store->reporter, message->body);
		break;
	default:
		take_for_pulls(store, message);
	}
}

void store_tend(struct store *store)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);

	batches_close(&store->batches, store->settings, now);
	pthread_mutex_lock(&store->lock);
	series_expire(&store->series, now - SERIES_IDLE_NANOS);
	pthread_mutex_unlock(&store->lock);
	history_tend(&store->history);
}

const struct agent_status *store_status(const struct store *store)
{
	static const struct agent_status none;

	return store->status ? (const struct agent_status *)store->status->bytes : &none;
}

struct settings *store_settings(struct store *store)
{
	struct settings *settings;

	pthread_mutex_lock(&store->lock);
	settings = settings_hold(store->settings);
	pthread_mutex_unlock(&store->lock);
	return settings;
}

void store_count_refusal(struct store *store, enum refusal refusal)
{
	pthread_mutex_lock(&store->lock);
	store->refusals[refusal]++;
	pthread_mutex_unlock(&store->lock);
}

static int await(struct store *store, struct pull *pull, int64_t nanos, struct error *error)
{
	struct message request = {
		{ .kind = MESSAGE_PULL, .pulls = 1U << (pull - store->pulls), .number = nanos },
		NULL,
		-1
	};
	int64_t deadline = clock_nanos(CLOCK_MONOTONIC) + nanos + PULL_GRACE_NANOS;

	channel_send(store->channel, &request, &(size_t){ 0 }, 0);
	while (pull->is_running && !store->cancels_pulls && clock_nanos(CLOCK_MONOTONIC) < deadline)
		wait_until(&store->pulled, &store->lock, deadline);
	if (pull->is_running)
		return error_set(error, "the agent is stopping, or is held up; try again");
	return pull->is_partial
		       ? error_set(
				 error,
				 "there was too much to keep; ask for fewer seconds, or one target")
		       : 0;
}

int store_pull(struct store *store, const char *target, int64_t nanos, struct window_list *slices,
	       struct error *error)
{
	struct pull *pull = store->pulls;
	int result;

	pthread_mutex_lock(&store->lock);
	while (pull < store->pulls + PULLS_MAX && (pull->is_running || pull->is_awaited))
		pull++;
	if (pull == store->pulls + PULLS_MAX) {
		store->refusals[REFUSAL_BUSY]++;
		result = error_set(
			error,
			"%d profiles are being collected already; try later, or ask for the past with last=",
			PULLS_MAX);
	} else {
		*pull = (struct pull){ .is_running = true, .is_awaited = true, .target = target };
		result = await(store, pull, nanos, error);
		*slices = pull->slices;
		*pull = (struct pull){ .is_running = pull->is_running };
	}
	pthread_mutex_unlock(&store->lock);
	return result;
}

void store_cancel_pulls(struct store *store, bool cancels)
{
	pthread_mutex_lock(&store->lock);
	store->cancels_pulls = cancels;
	pthread_cond_broadcast(&store->pulled);
	pthread_mutex_unlock(&store->lock);
}
