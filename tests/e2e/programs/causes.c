/* SPDX-License-Identifier: MIT */
/* Programs in which it is known who holds whom up, and what makes a call slow. */
#include "subject.h"

#include <sched.h>
#include <sys/syscall.h>

#define MILLI 1000000L
#define VICTIMS 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static long rounds;

static void *victim(void *unused)
{
	for (long round = 0; round < rounds; round++) {
		pthread_barrier_wait(&barrier);
		{
			SPANBPF_SPAN("victim");
			pthread_mutex_lock(&lock);
			pthread_mutex_unlock(&lock);
		}
		pthread_barrier_wait(&barrier);
	}
	return unused;
}

/* The lock is let go after the slow span has closed, and passes from one victim to the next. */
static void convoy(void (*slow_work)(void))
{
	pthread_t victims[VICTIMS];

	pthread_barrier_init(&barrier, NULL, VICTIMS + 1);
	for (int index = 0; index < VICTIMS; index++)
		victims[index] = start_thread(victim, NULL);
	for (long round = 0; round < rounds; round++) {
		pthread_mutex_lock(&lock);
		pthread_barrier_wait(&barrier);
		{
			SPANBPF_SPAN("holder");
			slow_work();
			SPANBPF_SPAN("release");
			pthread_mutex_unlock(&lock);
		}
		pthread_barrier_wait(&barrier);
	}
	for (int index = 0; index < VICTIMS; index++)
		pthread_join(victims[index], NULL);
}

static void doze(void)
{
	SPANBPF_FUNC();
	usleep(30000);
}

static void compute(void)
{
	{
		SPANBPF_SPAN("most");
		spin(30 * MILLI);
	}
	SPANBPF_SPAN("rest");
	spin(10 * MILLI);
}

static void convoy_asleep(long count)
{
	rounds = count;
	convoy(doze);
}

static void convoy_running(long count)
{
	rounds = count;
	convoy(compute);
}

static void *helper(void *unused)
{
	SPANBPF_FUNC();
	compute();
	return unused;
}

static void join_a_helper(void)
{
	SPANBPF_SPAN("join");
	pthread_join(start_thread(helper, NULL), NULL);
}

/* The holder is itself waiting, for a thread that then exits. */
static void convoy_joining(long count)
{
	rounds = count;
	convoy(join_a_helper);
}

static void *bystander(void *stop)
{
	SPANBPF_FUNC();
	while (!__atomic_load_n((int *)stop, __ATOMIC_RELAXED))
		syscall(SYS_getppid);
	return NULL;
}

/* The timer that ends each sleep interrupts the bystander, often in a system call. */
static void sleep_beside(long count)
{
	cpu_set_t cpus;
	pthread_t thread;
	int stop = 0;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	thread = start_thread(bystander, &stop);
	while (count-- > 0) {
		SPANBPF_SPAN("nap");
		usleep(1000);
	}
	__atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}

static void system_calls(long count)
{
	SPANBPF_SPAN("outer");
	for (long call = 0; call < count; call++) {
		SPANBPF_SPAN("inner");
		syscall(SYS_getppid);
		syscall(SYS_getppid);
	}
	syscall(SYS_getuid);
	syscall(1000);
	usleep(50000);
}

/* Each of 16,000 paths makes 17 kinds of call, which is more than the map has room for. */
static void too_many_span_addresses(long unused)
{
	char name[16];

	(void)unused;
	for (int path = 0; path < 16000; path++) {
		snprintf(name, sizeof(name), "%d", path);
		SPANBPF_SPAN_DYNAMIC(name);
		for (long number = 1000; number < 1017; number++)
			syscall(number);
	}
}

static void request(long id, long sleep_micros, long children)
{
	SPANBPF_LABEL("route", id % 2 ? "/odd" : "/even");
	SPANBPF_FUNC();
	SPANBPF_ID(id);
	if (sleep_micros) {
		SPANBPF_SPAN("db.query");
		spin(5 * MILLI);
		usleep(sleep_micros);
	}
	for (long child = 0; child < children; child++) {
		SPANBPF_SPAN("row");
		SPANBPF_SPAN("field");
	}
}

/* Of 1,000 requests, 100, 200 and 300 are slow, and each is slower than the one before. */
static void requests(long children)
{
	for (long id = 0; id < 1000; id++) {
		long slow = id % 100 == 0 && id <= 300 ? id : 0;

		request(id, 400 * slow, slow ? children : 1);
	}
}

/* A window's slowest calls are faster than all of the last window's. */
static void speeding_up(long unused)
{
	(void)unused;
	for (long id = 0;; id++) {
		if (id % 4 == 0)
			checkpoint();
		SPANBPF_SPAN("step");
		SPANBPF_ID(id);
		usleep(id < 4 ? 60000 : 1000);
	}
}

static void hang(long id)
{
	SPANBPF_SPAN("request");
	SPANBPF_ID(id);
	{
		SPANBPF_SPAN("stuck");
		checkpoint();
	}
}

static void hang_later(long id)
{
	checkpoint();
	hang(id);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "convoy_asleep", convoy_asleep },
		{ "convoy_running", convoy_running },
		{ "convoy_joining", convoy_joining },
		{ "sleep_beside", sleep_beside },
		{ "system_calls", system_calls },
		{ "too_many_span_addresses", too_many_span_addresses },
		{ "requests", requests },
		{ "speeding_up", speeding_up },
		{ "hang", hang },
		{ "hang_later", hang_later },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
