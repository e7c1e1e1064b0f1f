/* SPDX-License-Identifier: MIT */
#include "net/client/worker.h"

#include "base/now.h"
#include "base/quantity.h"

#include <errno.h>

#define BACKOFF_NANOS_MIN (250 * NANOS_PER_MILLI)
#define BACKOFF_NANOS_MAX (60 * NANOS_PER_SECOND)
#define RETRY_AFTER_NANOS_MAX (300 * NANOS_PER_SECOND)
#define PARTING_NANOS (2 * NANOS_PER_SECOND)

void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t nanos)
{
	pthread_cond_clockwait(
		condition, lock, CLOCK_MONOTONIC,
		&(struct timespec){ nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND });
}

/* The clock adds some jitter, so that a fleet's agents do not all come back at once. */
static void back_off(struct worker *worker)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC), gap = 2 * worker->backoff_nanos;

	worker->backoff_nanos = gap = gap < BACKOFF_NANOS_MIN	? BACKOFF_NANOS_MIN
				      : gap < BACKOFF_NANOS_MAX ? gap
								: BACKOFF_NANOS_MAX;
	gap += gap / 4 * (now % 1009) / 1009;
	if (worker->next_try_nanos < now + gap)
		worker->next_try_nanos = now + gap;
}

static void *run(void *context)
{
	struct worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	for (bool goes_on = true; goes_on;) {
		bool has_work = worker->server && worker->has_work(worker->owner),
		     is_last = worker->is_parting;
		int64_t now = clock_nanos(CLOCK_MONOTONIC);

		if (is_last && (!has_work || now > worker->client.give_up_nanos))
			break;
		if (!is_last && (!has_work || now < worker->next_try_nanos)) {
			wait_until(&worker->changed, &worker->lock,
				   has_work ? worker->next_try_nanos : now + BACKOFF_NANOS_MAX);
		} else if (worker->work(worker->owner)) {
			back_off(worker);
			goes_on = !is_last;
		} else {
			worker->backoff_nanos = 0;
		}
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

int worker_start(struct worker *worker, struct error *error)
{
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	errno = pthread_create(&worker->thread, NULL, run, worker);
	return errno ? error_from_errno(error, "start a thread") : 0;
}

void worker_stop(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->is_parting = true;
	client_give_up_at(&worker->client, clock_nanos(CLOCK_MONOTONIC) + PARTING_NANOS);
	pthread_cond_signal(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	pthread_join(worker->thread, NULL);
	client_release(&worker->client);
	settings_drop(worker->settings);
}

void worker_configure(struct worker *worker, struct settings *settings,
		      const struct client_settings *server)
{
	pthread_mutex_lock(&worker->lock);
	settings_drop(worker->settings);
	worker->settings = settings_hold(settings);
	worker->server = server;
	worker->backoff_nanos = worker->next_try_nanos = 0;
	pthread_cond_signal(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
}

int worker_send(struct worker *worker, struct exchange *exchange, struct error *error)
{
	struct settings *settings = settings_hold(worker->settings);
	const struct client_settings *server = worker->server;
	int result;

	pthread_mutex_unlock(&worker->lock);
	result = client_send(&worker->client, server, exchange, error);
	settings_drop(settings);
	pthread_mutex_lock(&worker->lock);
	if (result)
		worker->next_try_nanos = clock_nanos(CLOCK_MONOTONIC) +
					 (exchange->retry_after_nanos < RETRY_AFTER_NANOS_MAX
						  ? exchange->retry_after_nanos
						  : RETRY_AFTER_NANOS_MAX);
	return result;
}
