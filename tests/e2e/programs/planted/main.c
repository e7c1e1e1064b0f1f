/* SPDX-License-Identifier: MIT */
#include "planted.h"

#include <signal.h>
#include <sys/prctl.h>

#define REQUESTS 1000
#define THREADS_MAX 16

long size;
static void (*planted)(void);
static long thread_count;

void nothing(void)
{
}

int is_rare(void)
{
	static __thread int count;

	return size && ++count % 40 == 0;
}

static void *serve_share(void *name)
{
	for (int request = 0; request < REQUESTS / thread_count; request++) {
		{
			SPANBPF_SPAN_DYNAMIC(name);
			spin(WORK_NANOS);
			planted();
		}
		if (thread_count > 1)
			usleep((useconds_t)(thread_count * WORK_NANOS / 1000));
	}
	return NULL;
}

void serve(void (*inside)(void))
{
	char *name = getenv("NAME"), *threads = getenv("THREADS");
	pthread_t others[THREADS_MAX] = { 0 };
	long count = threads ? strtol(threads, NULL, 10) : 1;

	if (count < 1 || count > THREADS_MAX)
		abort();
	planted = inside;
	thread_count = count;
	name = name ? name : "request";
	for (long index = 1; index < count; index++)
		others[index] = start_thread(serve_share, name);
	serve_share(name);
	for (long index = 1; index < count; index++)
		pthread_join(others[index], NULL);
}

void rest(long millis)
{
	usleep((useconds_t)millis * 1000);
}

void report_own_id(void)
{
	dprintf(STDOUT_FILENO, "%d\n", gettid());
}

void start_outsider(const char *name, void *(*body)(void *))
{
	if (fork() != 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, name);
	body(NULL);
	_exit(0);
}

int main(int argc, char **argv)
{
	const struct scenario *const lists[] = { cpu_scenarios,	   lock_scenarios,
						 memory_scenarios, outside_scenarios,
						 queue_scenarios,  NULL };
	int status = 1;

	size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (const struct scenario *const *list = lists; *list && status; list++)
		status = run_scenario(*list, argc, argv);
	return status;
}
