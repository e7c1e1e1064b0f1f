/* SPDX-License-Identifier: MIT */
#include "net/store/store.h"

#include "base/log.h"
#include "base/now.h"
#include "format/saved/packed.h"

#include <malloc.h>

#define SERIES_IDLE_NANOS (3600 * NANOS_PER_SECOND)
#define PULL_BYTES_MAX (64UL << 20)
#define PULL_GRACE_NANOS (10 * NANOS_PER_SECOND)
/* The history leaves holes in the heap as it thins. Those in use cost page faults to give back. */
#define WINDOWS_PER_TRIM 8

int hub_start(struct hub *hub, int channel, struct error *error)
{
	*hub = (struct hub){ .channel = channel,
			     .batches.pusher = &hub->pusher,
			     .rendering = PTHREAD_MUTEX_INITIALIZER,
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .pulled = PTHREAD_COND_INITIALIZER };
	return pusher_start(&hub->pusher, error) || reporter_start(&hub->reporter, error) ? -1 : 0;
}

void hub_stop(struct hub *hub)
{
	batches_close(&hub->batches, hub->settings, INT64_MAX);
	free(hub->batches.items);
	reporter_stop(&hub->reporter);
	pusher_stop(&hub->pusher);
	archive_release(&hub->archive);
	series_release(&hub->series);
	json_decref(hub->settings);
	json_decref(hub->status);
}

static void take_settings(struct hub *hub, json_t *settings)
{
	if (!setting_is_same(hub->settings, settings, "push"))
		batches_close(&hub->batches, hub->settings, INT64_MAX);
	worker_configure(&hub->pusher.worker, setting(settings, "push"));
	worker_configure(&hub->reporter.worker, setting(setting(settings, "dumps"), "webhook"));
	pthread_mutex_lock(&hub->lock);
	if (!setting_is_same(setting(hub->settings, "listen"), setting(settings, "listen"),
			     "labels"))
		series_expire(&hub->series, INT64_MAX);
	json_decref(hub->settings);
	hub->settings = settings;
	pthread_mutex_unlock(&hub->lock);
}

static void trim_archive(struct hub *hub)
{
	const json_t *listen = setting(hub->settings, "listen");

	archive_trim(&hub->archive, clock_nanos(CLOCK_REALTIME) - setting_whole(listen, "history"),
		     (size_t)setting_whole(listen, "history_size"));
}

static struct kept_window kept_of(const struct message *message)
{
	struct kept_window kept = { .packed = message->body };

	memcpy(kept.target, message->header.target, sizeof(kept.target));
	return kept;
}

/* It is counted and expected at one moment, so that /metrics always adds up. */
static void take_window(struct hub *hub, const struct message *message)
{
	struct kept_window kept = kept_of(message);
	struct error error;
	struct profile *window = packed_read(message->body, &error);
	bool failed = !window;

	pthread_mutex_lock(&hub->lock);
	if (window && setting(hub->settings, "listen")) {
		kept.start_unix_nanos = window->window.start_unix_nanos;
		kept.end_unix_nanos = kept.start_unix_nanos + window->window.duration_nanos;
		failed = series_add(&hub->series, hub->settings, kept.target, window,
				    clock_nanos(CLOCK_MONOTONIC), &error) ||
			 archive_add(&hub->archive, &kept, &error);
	}
	if (window && setting(hub->settings, "push"))
		pusher_expect(&hub->pusher);
	hub->failed_windows += failed;
	pthread_mutex_unlock(&hub->lock);
	if (failed)
		log_news(&hub->last_failure, &error);
	if (window && setting(hub->settings, "push"))
		batches_add(&hub->batches, hub->settings, kept.target, window);
	profile_free(window);
	pthread_mutex_lock(&hub->lock);
	trim_archive(hub);
	pthread_mutex_unlock(&hub->lock);
	if (++hub->windows_taken % WINDOWS_PER_TRIM == 0)
		malloc_trim(0);
}

static void take_for_pulls(struct hub *hub, const struct message *message)
{
	struct kept_window kept = kept_of(message);
	struct error ignored;

	pthread_mutex_lock(&hub->lock);
	for (struct pull *pull = hub->pulls; pull < hub->pulls + PULLS_MAX; pull++) {
		if (!(message->header.pulls >> (pull - hub->pulls) & 1))
			continue;
		if (message->header.kind == MESSAGE_PULL_DONE) {
			pull->is_running = false;
			pull->is_partial |= message->header.number != 0;
			pthread_cond_broadcast(&hub->pulled);
		} else if (pull->is_awaited &&
			   (!pull->target || strcmp(pull->target, kept.target) == 0)) {
			pull->is_partial |= pull->slices.bytes > PULL_BYTES_MAX ||
					    window_list_add(&pull->slices, &kept, &ignored);
		}
	}
	pthread_mutex_unlock(&hub->lock);
}

void hub_take(struct hub *hub, struct message *message)
{
	switch (message->header.kind) {
	case MESSAGE_SETTINGS:
		take_settings(hub, json_from_blob(message->body));
		break;
	case MESSAGE_SPOOL:
		pusher_use_spool(&hub->pusher, message->descriptor);
		message->descriptor = -1;
		break;
	case MESSAGE_STATUS:
		pthread_mutex_lock(&hub->lock);
		json_decref(hub->status);
		hub->status = json_from_blob(message->body);
		pthread_mutex_unlock(&hub->lock);
		break;
	case MESSAGE_WINDOW:
		take_window(hub, message);
		break;
	case MESSAGE_REPORT:
		reporter_add(&hub->reporter, message->body);
		break;
	default:
		take_for_pulls(hub, message);
	}
}

void hub_tend(struct hub *hub)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);

	batches_close(&hub->batches, hub->settings, now);
	pthread_mutex_lock(&hub->lock);
	series_expire(&hub->series, now - SERIES_IDLE_NANOS);
	trim_archive(hub);
	pthread_mutex_unlock(&hub->lock);
}

json_t *hub_settings(struct hub *hub)
{
	json_t *settings;

	pthread_mutex_lock(&hub->lock);
	settings = json_incref(hub->settings);
	pthread_mutex_unlock(&hub->lock);
	return settings;
}

void hub_count_refusal(struct hub *hub, enum refusal refusal)
{
	pthread_mutex_lock(&hub->lock);
	hub->refusals[refusal]++;
	pthread_mutex_unlock(&hub->lock);
}

static int await(struct hub *hub, struct pull *pull, int64_t nanos, struct error *error)
{
	struct message request = {
		{ .kind = MESSAGE_PULL, .pulls = 1U << (pull - hub->pulls), .number = nanos },
		NULL,
		-1
	};
	int64_t deadline = clock_nanos(CLOCK_MONOTONIC) + nanos + PULL_GRACE_NANOS;

	channel_send(hub->channel, &request, &(size_t){ 0 }, 0);
	while (pull->is_running && !hub->cancels_pulls && clock_nanos(CLOCK_MONOTONIC) < deadline)
		wait_until(&hub->pulled, &hub->lock, deadline);
	if (pull->is_running)
		return error_set(error, "the agent is stopping, or is held up; try again");
	return pull->is_partial
		       ? error_set(
				 error,
				 "there was too much to keep; ask for fewer seconds, or one target")
		       : 0;
}

int hub_pull(struct hub *hub, const char *target, int64_t nanos, struct window_list *slices,
	     struct error *error)
{
	struct pull *pull = hub->pulls;
	int result;

	pthread_mutex_lock(&hub->lock);
	while (pull < hub->pulls + PULLS_MAX && (pull->is_running || pull->is_awaited))
		pull++;
	if (pull == hub->pulls + PULLS_MAX) {
		hub->refusals[REFUSAL_BUSY]++;
		result = error_set(
			error,
			"%d profiles are being collected already; try later, or ask for the past with last=",
			PULLS_MAX);
	} else {
		*pull = (struct pull){ .is_running = true, .is_awaited = true, .target = target };
		result = await(hub, pull, nanos, error);
		*slices = pull->slices;
		*pull = (struct pull){ .is_running = pull->is_running };
	}
	pthread_mutex_unlock(&hub->lock);
	return result;
}

void hub_cancel_pulls(struct hub *hub, bool cancels)
{
	pthread_mutex_lock(&hub->lock);
	hub->cancels_pulls = cancels;
	pthread_cond_broadcast(&hub->pulled);
	pthread_mutex_unlock(&hub->lock);
}
