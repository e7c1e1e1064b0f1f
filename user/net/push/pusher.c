/* SPDX-License-Identifier: MIT */
#include "net/push/pusher.h"

#include "base/array.h"
#include "base/log.h"
#include "base/now.h"
#include "base/quantity.h"

#include <string.h>
#include <unistd.h>

#define UNCLEAR_REFUSALS_MAX 3

enum reply {
	REPLY_ACCEPTED,
	REPLY_TEMPORARY, /* no upload would be taken now, or a better URL or token is needed */
	REPLY_UNCLEAR,
	REPLY_FINAL,
};

const char *const outcome_names[OUTCOMES] = { "sent",	 "empty",   "spool_full", "expired",
					      "refused", "damaged", "unwritten" };

static void settle(struct pusher *pusher, enum outcome outcome, int64_t windows, const char *why)
{
	struct error loss;

	pusher->counts.windows[outcome] += windows;
	pusher->counts.pending_windows -= windows;
	if (!why)
		return;
	error_format(&loss, "windows for Pyroscope are being lost: %s", why);
	log_if_new(&pusher->last_loss, &loss);
}

static void remove_upload(struct pusher *pusher, size_t index, enum outcome outcome,
			  const char *why)
{
	settle(pusher, outcome, pusher->spool.items[index].windows, why);
	spool_remove(&pusher->spool, index);
}

static bool has_upload(void *context)
{
	struct pusher *pusher = context;
	int64_t oldest = clock_nanos(CLOCK_REALTIME) - pusher->worker.settings->push->max_age_nanos;

	while (pusher->spool.count && pusher->spool.items->start_unix_nanos < oldest)
		remove_upload(pusher, 0, OUTCOME_EXPIRED,
			      "they are older than max_age; bring the server back");
	return pusher->spool.count;
}

/*
 * /ingest answers 422 for a bad profile, but also for a limit or an outage, and only the text tells
 * which. The limit on series has the code of the rate limit, but waiting does not cure it.
 */
static enum reply judge_failure(const struct exchange *exchange)
{
	static const struct {
		const char *words;
		enum reply reply;
	} texts[] = {
		{ "series limit", REPLY_FINAL },	   { "invalid_argument", REPLY_FINAL },
		{ "resource_exhausted", REPLY_TEMPORARY }, { "unavailable", REPLY_TEMPORARY },
		{ "live replicas", REPLY_TEMPORARY },	   { "empty ring", REPLY_TEMPORARY },
		{ "unhealthy", REPLY_TEMPORARY },	   { "deadline", REPLY_TEMPORARY },
	};

	if (exchange->status == 400 || exchange->status == 413)
		return REPLY_FINAL;
	if (exchange->status != 422 && exchange->status != 429)
		return REPLY_TEMPORARY;
	for (size_t index = 0; index < ARRAY_LENGTH(texts); index++)
		if (strcasestr(exchange->answer, texts[index].words))
			return texts[index].reply;
	return exchange->status == 422 ? REPLY_UNCLEAR : REPLY_TEMPORARY;
}

/* An unclear refusal counts against the upload only if the server has taken another meanwhile. */
static bool is_at_fault(const struct pusher *pusher, struct upload *upload)
{
	if (!upload->unclear_refusals || upload->accepted_before != pusher->accepted_parts)
		upload->unclear_refusals++;
	upload->accepted_before = pusher->accepted_parts;
	return upload->unclear_refusals >= UNCLEAR_REFUSALS_MAX;
}

/* The other parts of a refused upload are still sent, but its windows count as lost. */
static void finish_part(struct pusher *pusher, const struct upload_part *part, const char *refusal)
{
	struct upload *upload = pusher->spool.items;
	struct error error;

	upload->unclear_refusals = 0;
	upload->has_refused_part |= refusal != NULL;
	settle(pusher, OUTCOME_REFUSED, 0, refusal);
	if (part->is_only)
		remove_upload(pusher, 0, upload->has_refused_part ? OUTCOME_REFUSED : OUTCOME_SENT,
			      NULL);
	else if (spool_drop_part(&pusher->spool, part, &error))
		remove_upload(pusher, 0, OUTCOME_DAMAGED, error.message);
}

/* Returns true if the pusher should wait before its next try. */
static bool take_reply(struct pusher *pusher, const struct upload_part *part, enum reply reply,
		       const struct error *failure)
{
	pusher->counts.failures += reply != REPLY_ACCEPTED;
	if (reply == REPLY_ACCEPTED) {
		if (pusher->is_failing)
			log_line("pushing works again");
		pusher->is_failing = false;
		pusher->accepted_parts++;
		finish_part(pusher, part, NULL);
		return false;
	}
	if (reply == REPLY_FINAL ||
	    (reply == REPLY_UNCLEAR && is_at_fault(pusher, pusher->spool.items))) {
		/* A Retry-After of this refusal is not for the other uploads. */
		pusher->worker.next_try_nanos = 0;
		finish_part(pusher, part, failure->message);
		return false;
	}
	if (reply == REPLY_UNCLEAR)
		spool_put_back(&pusher->spool);
	if (!pusher->is_failing)
		log_line("warning: pushing has failed, and will be tried again: %s",
			 failure->message);
	pusher->is_failing = true;
	return true;
}

static bool send_part(struct pusher *pusher, const struct upload_part *part)
{
	json_t *name = json_sprintf("name=%s", part->name);
	char from[32], until[32];
	struct exchange exchange = { .route = "/ingest",
				     .query = (const char *[]){ from, until, "format=pprof",
								"spyName=spanbpf",
								json_string_value(name), NULL },
				     .content_type = "application/octet-stream",
				     .body = part->body->bytes,
				     .size = part->body->size };
	struct error error;
	int result;

	snprintf(from, sizeof(from), "from=%lld", part->from_unix_nanos / NANOS_PER_SECOND);
	snprintf(until, sizeof(until), "until=%lld", part->until_unix_nanos / NANOS_PER_SECOND + 1);
	pusher->is_sending = true;
	result = worker_send(&pusher->worker, &exchange, &error);
	pusher->is_sending = false;
	json_decref(name);
	return take_reply(pusher, part, result ? judge_failure(&exchange) : REPLY_ACCEPTED, &error);
}

static bool send_first(void *context)
{
	struct pusher *pusher = context;
	struct upload_part part;
	struct error error;
	bool again = false;

	if (spool_read_part(&pusher->spool, &part, &error))
		remove_upload(pusher, 0, OUTCOME_DAMAGED, error.message);
	else
		again = send_part(pusher, &part);
	json_decref(part.header);
	blob_drop(part.body);
	return again;
}

int pusher_start(struct pusher *pusher, struct error *error)
{
	*pusher = (struct pusher){
		.worker = { .has_work = has_upload, .work = send_first, .owner = pusher },
		.spool.directory = -1
	};
	return worker_start(&pusher->worker, error);
}

void pusher_stop(struct pusher *pusher)
{
	int64_t lost = 0;

	worker_stop(&pusher->worker);
	for (size_t index = pusher->spool.count; index-- > 0;)
		if (pusher->spool.items[index].memory >= 0)
			remove_upload(pusher, index, OUTCOME_UNWRITTEN, NULL);
	for (int outcome = OUTCOME_SPOOL_FULL; outcome < OUTCOMES; outcome++)
		lost += pusher->counts.windows[outcome];
	if (pusher->spool.directory >= 0)
		log_line("pushed %lld windows; %lld were lost, and %lld wait in the spool",
			 (long long)pusher->counts.windows[OUTCOME_SENT], (long long)lost,
			 (long long)pusher->counts.pending_windows);
	spool_release(&pusher->spool);
}

void pusher_use_spool(struct pusher *pusher, int directory)
{
	pthread_mutex_lock(&pusher->worker.lock);
	if (pusher->spool.directory >= 0) {
		close(directory);
	} else {
		spool_open(&pusher->spool, directory);
		for (size_t index = 0; index < pusher->spool.count; index++)
			pusher->counts.pending_windows += pusher->spool.items[index].windows;
	}
	pthread_mutex_unlock(&pusher->worker.lock);
}

void pusher_expect(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->worker.lock);
	pusher->counts.pending_windows++;
	pthread_mutex_unlock(&pusher->worker.lock);
}

/* A full spool drops its oldest uploads, but never the new one or the one that is being sent. */
void pusher_add(struct pusher *pusher, struct upload upload, const struct blob *header,
		const struct blob *parts, size_t dropped_labels)
{
	struct spool *spool = &pusher->spool;
	struct error error;
	int result;

	pthread_mutex_lock(&pusher->worker.lock);
	while (spool->count > pusher->is_sending &&
	       spool->bytes + header->size + parts->size >
		       (size_t)pusher->worker.settings->push->spool_bytes)
		remove_upload(pusher, pusher->is_sending, OUTCOME_SPOOL_FULL,
			      "the spool is full; bring the server back, or raise spool_size");
	result = spool_add(spool, upload, header, parts, &error);
	if (result < 0)
		settle(pusher, OUTCOME_UNWRITTEN, upload.windows, error.message);
	if (result > 0)
		log_if_new(&pusher->last_warning, &error);
	pusher->counts.dropped_labels += (int64_t)dropped_labels;
	pthread_cond_signal(&pusher->worker.changed);
	pthread_mutex_unlock(&pusher->worker.lock);
}

void pusher_settle(struct pusher *pusher, enum outcome outcome, int64_t windows,
		   const struct error *why)
{
	pthread_mutex_lock(&pusher->worker.lock);
	settle(pusher, outcome, windows, why ? why->message : NULL);
	pthread_mutex_unlock(&pusher->worker.lock);
}

struct push_counts pusher_counts(struct pusher *pusher)
{
	struct push_counts counts;

	pthread_mutex_lock(&pusher->worker.lock);
	counts = pusher->counts;
	counts.spool_bytes = (int64_t)pusher->spool.bytes;
	pthread_mutex_unlock(&pusher->worker.lock);
	return counts;
}
