/* SPDX-License-Identifier: MIT */
/* Queues, and threads that only wait for work. */
#include "planted.h"

#include <sys/epoll.h>

#define JOBS 600

static int queue[2];

/* Batches of jobs arrive at once, so that they queue although none is slow. */
static void backlog(long jobs)
{
	for (int batch = 0; batch < 10; batch++) {
		uint64_t queued = SPANBPF_NOW();

		for (long job = 0; job < jobs; job++) {
			SPANBPF_SPAN("job");
			SPANBPF_RECORD("queued", queued);
			SPANBPF_SPAN("encode");
			spin(WORK_NANOS);
		}
	}
}

static void *produce(void *is_bursty)
{
	for (int job = 0; job < JOBS; job++) {
		uint64_t queued = SPANBPF_NOW();

		if (write(queue[1], &queued, sizeof(queued)) != sizeof(queued))
			abort();
		rest(is_bursty && job % 20 == 19 ? 8 : !is_bursty);
	}
	return NULL;
}

static void start_producer(int is_bursty)
{
	if (pipe(queue))
		abort();
	start_thread(produce, is_bursty ? queue : NULL);
}

static uint64_t take_job(void)
{
	uint64_t queued;

	if (read(queue[0], &queued, sizeof(queued)) != sizeof(queued))
		abort();
	return queued;
}

/* The span that holds the queue up is never slow for its path, and is not the one with the record.
 */
static void housekeeping(long millis)
{
	start_producer(0);
	for (int job = 1; job <= JOBS; job++) {
		uint64_t queued;

		{
			SPANBPF_WAIT("next job");
			queued = take_job();
		}
		SPANBPF_RECORD("queued", queued);
		{
			SPANBPF_SPAN("job");
			spin(WORK_NANOS / 4);
		}
		if (job % 40 == 0) {
			SPANBPF_SPAN("checkpoint");
			spin(millis * MILLI);
		}
	}
}

/* Its waits for work are not marked. */
static void event_loop(long unused)
{
	struct epoll_event event = { .events = EPOLLIN };
	int events = epoll_create1(0);

	(void)unused;
	start_producer(1);
	epoll_ctl(events, EPOLL_CTL_ADD, queue[0], &event);
	for (int job = 0; job < JOBS; job++) {
		SPANBPF_SPAN("round");
		epoll_wait(events, &event, 1, -1);
		take_job();
		spin(WORK_NANOS / 2);
	}
}

static void connection(long unused)
{
	SPANBPF_SPAN("connection");

	(void)unused;
	start_producer(1);
	for (int job = 0; job < JOBS; job++) {
		take_job();
		SPANBPF_SPAN("request");
		spin(WORK_NANOS / 2);
	}
}

const struct scenario queue_scenarios[] = {
	{ "backlog", backlog },
	{ "housekeeping", housekeeping },
	{ "event_loop", event_loop },
	{ "connection", connection },
	{ NULL, NULL },
};
