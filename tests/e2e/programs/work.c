/* SPDX-License-Identifier: MIT */
/* Well-behaved programs whose counts and times are known. */
#include "subject.h"

#include <signal.h>

#define THREADS 8

/* Five calls: request > parse > token, and request > reply twice. */
static void *serve(void *requests)
{
	for (long request = 0; request < *(long *)requests; request++) {
		SPANBPF_SPAN("request");
		{
			SPANBPF_SPAN("parse");
			SPANBPF_SPAN("token");
		}
		for (int part = 0; part < 2; part++) {
			SPANBPF_SPAN("reply");
		}
	}
	return NULL;
}

static void threads(long requests_each)
{
	pthread_t started[THREADS];

	checkpoint();
	for (int index = 0; index < THREADS; index++)
		started[index] = start_thread(serve, &requests_each);
	for (int index = 0; index < THREADS; index++)
		pthread_join(started[index], NULL);
	checkpoint();
}

static void quick(long requests)
{
	serve(&requests);
}

/* A batch of requests at each word from the test, inside a span that never ends. */
static void batches(long requests)
{
	SPANBPF_SPAN("loop");
	for (;;) {
		checkpoint();
		serve(&requests);
	}
}

static void *serve_forever(void *unused)
{
	SPANBPF_SPAN("loop");
	for (long requests = 1000;;)
		serve(&requests);
	return unused;
}

static void busy(long count)
{
	for (long index = 0; index < count; index++)
		start_thread(serve_forever, NULL);
	checkpoint();
}

static void *hang(void *barrier)
{
	char name[] = "table 7";

	SPANBPF_SPAN("worker");
	SPANBPF_SPAN_DYNAMIC(name);
	memset(name, 'x', sizeof(name) - 1);
	SPANBPF_SPAN("lock");
	pthread_barrier_wait(barrier);
	for (;;)
		pause();
	return NULL;
}

/* One thread hangs, and a request is in flight, before the test attaches. */
static void in_flight(long requests)
{
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, 2);
	start_thread(hang, &barrier);
	pthread_barrier_wait(&barrier);
	SPANBPF_SPAN("loop");
	{
		SPANBPF_SPAN("in flight");
		checkpoint();
		serve(&requests);
	}
	checkpoint();
}

/* Prints how long the span was, by its own clock. */
static void long_span(long millis)
{
	long start;

	checkpoint();
	start = now_nanos();
	{
		SPANBPF_SPAN("flush");
		usleep((useconds_t)millis * 1000);
	}
	dprintf(STDOUT_FILENO, "%ld\n", now_nanos() - start);
}

/* Prints bounds on each call's duration, from clock reads inside and outside it. */
static void durations(long calls)
{
	for (long call = 0; call < calls; call++) {
		long before = now_nanos(), start, end;

		{
			SPANBPF_SPAN("call");
			start = now_nanos();
			spin(call % 200 == 199 ? 5000000
			     : call % 20 == 19 ? 600000
					       : 40000 + call % 7 * 9000);
			end = now_nanos();
		}
		printf("%ld %ld\n", end - start, now_nanos() - before);
	}
}

static void dies(long signal_number)
{
	long requests = 1000;

	SPANBPF_SPAN("loop");
	checkpoint();
	serve(&requests);
	SPANBPF_SPAN("doomed");
	checkpoint();
	if (signal_number)
		raise((int)signal_number);
	exit(3);
}

static void short_threads(long count)
{
	long requests = 2;

	for (long index = 0; index < count; index++)
		pthread_join(start_thread(serve, &requests), NULL);
}

/* A hot path that uses up the budget of traps, and a rare one beside it. */
static void rare_path(long requests)
{
	checkpoint();
	serve(&requests);
	{
		SPANBPF_SPAN("rare");
	}
	serve(&requests);
	checkpoint();
}

/* Slow enough for every leave to trap. */
static void unhurried(long calls)
{
	checkpoint();
	for (long call = 0; call < calls; call++) {
		SPANBPF_SPAN("tick");
		usleep(5000);
	}
	checkpoint();
}

static void names(long unused)
{
	char long_name[400] = "";

	(void)unused;
	for (size_t position = 0; position + 3 < sizeof(long_name); position += 2)
		memcpy(long_name + position, "\xc3\xa9", 3);
	mark("same");
	{
		SPANBPF_SPAN("same");
	}
	mark("a;b\t\"c\"\n\033[31m</script>");
	mark("caf\xe9");
	mark("");
	mark(NULL);
	mark(long_name);
}

static void inside_awkward_name(long unused)
{
	SPANBPF_SPAN("\033[2J\n\xe6\xbc\xa2\xe5\xad\x97");
	(void)unused;
	checkpoint();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "threads", threads },
		{ "quick", quick },
		{ "batches", batches },
		{ "busy", busy },
		{ "in_flight", in_flight },
		{ "long_span", long_span },
		{ "durations", durations },
		{ "dies", dies },
		{ "short_threads", short_threads },
		{ "rare_path", rare_path },
		{ "unhurried", unhurried },
		{ "names", names },
		{ "inside_awkward_name", inside_awkward_name },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
