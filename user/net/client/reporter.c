/* SPDX-License-Identifier: MIT */
#include "net/client/reporter.h"

#include "base/log.h"

/* With the back-off, this many tries take about four minutes. */
#define TRIES_MAX 12

static bool has_report(void *context)
{
	return ((struct reporter *)context)->count;
}

static bool send_report(void *context)
{
	struct reporter *reporter = context;
	struct blob *report = reporter->reports[0];
	struct exchange exchange = { .content_type = "application/json",
				     .body = report->bytes,
				     .size = report->size,
				     .hides_answer = true };
	struct error error;
	int result = worker_send(&reporter->worker, &exchange, &error);
	bool may_pass = !exchange.status || exchange.status == 408 || exchange.status == 429 ||
			exchange.status >= 500;

	if (result && may_pass && ++reporter->tries < TRIES_MAX)
		return true;
	if (result)
		log_line("warning: a report to the webhook is lost: %s", error.message);
	reporter->sent += result == 0;
	reporter->lost += result != 0;
	reporter->tries = 0;
	reporter->count--;
	for (size_t index = 0; index < reporter->count; index++)
		reporter->reports[index] = reporter->reports[index + 1];
	blob_drop(report);
	return false;
}

int reporter_start(struct reporter *reporter, struct error *error)
{
	*reporter = (struct reporter){
		.worker = { .has_work = has_report, .work = send_report, .owner = reporter }
	};
	return worker_start(&reporter->worker, error);
}

void reporter_stop(struct reporter *reporter)
{
	worker_stop(&reporter->worker);
	if (reporter->count)
		log_line("warning: %zu reports never reached the webhook", reporter->count);
	while (reporter->count)
		blob_drop(reporter->reports[--reporter->count]);
}

void reporter_add(struct reporter *reporter, struct blob *report)
{
	pthread_mutex_lock(&reporter->worker.lock);
	if (reporter->count < REPORTS_MAX)
		reporter->reports[reporter->count++] = blob_hold(report);
	else
		reporter->lost++;
	pthread_cond_signal(&reporter->worker.changed);
	pthread_mutex_unlock(&reporter->worker.lock);
}
