/* SPDX-License-Identifier: MIT */
/* Causes on a CPU, and in the wait for one. */
#include "planted.h"

#include <sched.h>
#include <semaphore.h>

#define HERD 24

static sem_t bell;

static void stay_on_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *compact(void *unused)
{
	uint64_t id = CULPRIT_ID;

	for (report_own_id(); size; rest(REST_MILLIS)) {
		SPANBPF_SPAN("compact");
		SPANBPF_ID(id++);
		spin(size * MILLI);
	}
	return unused;
}

static void *scrub(void *unused)
{
	pthread_setname_np(pthread_self(), "scrubber");
	for (report_own_id(); size; rest(REST_MILLIS))
		spin(size * MILLI);
	return unused;
}

static void busy_thread(long unused)
{
	(void)unused;
	stay_on_one_cpu();
	start_thread(compact, NULL);
	serve(nothing);
}

static void unmarked_thread(long unused)
{
	(void)unused;
	stay_on_one_cpu();
	start_thread(scrub, NULL);
	serve(nothing);
}

static void busy_process(long unused)
{
	(void)unused;
	stay_on_one_cpu();
	start_outsider("neighbour", compact);
	serve(nothing);
}

static void *follow_herd(void *unused)
{
	while (sem_wait(&bell) == 0) {
		SPANBPF_SPAN("refresh");
		spin(size * MILLI / HERD);
	}
	return unused;
}

static void wake_herd(void)
{
	if (!is_rare())
		return;
	for (int index = 0; index < HERD; index++)
		sem_post(&bell);
	sched_yield();
}

static void herd(long unused)
{
	(void)unused;
	stay_on_one_cpu();
	sem_init(&bell, 0, 0);
	for (int index = 0; index < HERD; index++)
		start_thread(follow_herd, NULL);
	serve(wake_herd);
}

static void resize_rarely(void)
{
	if (is_rare()) {
		SPANBPF_SPAN("resize");
		spin(size * MILLI);
	}
}

static void rare_span(long unused)
{
	(void)unused;
	serve(resize_rarely);
}

/* Ordinary calls run this too, so it is not what sets the slow ones apart. */
UNMARKED void hash_keys(long nanos)
{
	static volatile unsigned long hash;

	for (long end = now_nanos() + nanos; now_nanos() < end;)
		for (int round = 0; round < 2000; round++)
			hash = hash * 31 + 1;
}

UNMARKED void rebuild_index(void)
{
	hash_keys(size * MILLI);
	KEEP_FRAME();
}

UNMARKED void look_up(void)
{
	hash_keys(WORK_NANOS);
	if (is_rare())
		rebuild_index();
	KEEP_FRAME();
}

static void rare_function(long unused)
{
	(void)unused;
	serve(look_up);
}

UNMARKED void parse_body(void)
{
	hash_keys(is_rare() ? size * MILLI : WORK_NANOS);
	KEEP_FRAME();
}

static void large_input(long unused)
{
	(void)unused;
	serve(parse_body);
}

static void healthy(long unused)
{
	(void)unused;
	serve(nothing);
}

static void doze(void)
{
	usleep(600);
}

static void healthy_sleeper(long unused)
{
	(void)unused;
	serve(doze);
}

const struct scenario cpu_scenarios[] = {
	{ "busy_thread", busy_thread },
	{ "unmarked_thread", unmarked_thread },
	{ "busy_process", busy_process },
	{ "herd", herd },
	{ "rare_span", rare_span },
	{ "rare_function", rare_function },
	{ "large_input", large_input },
	{ "healthy", healthy },
	{ "healthy_sleeper", healthy_sleeper },
	{ NULL, NULL },
};
