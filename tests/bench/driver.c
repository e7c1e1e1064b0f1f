/* SPDX-License-Identifier: MIT */
/*
 * Prints its PID. Then, for each line "SPANS_IN_TREE THREADS TREES", runs that many trees on each
 * thread and prints the threads' own CPU nanoseconds for one span.
 */
#include "shapes.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define THREADS_MAX 16

struct job {
	pthread_t thread;
	void (*run)(long trees);
	long trees;
	double cpu_nanos;
};

static double thread_cpu_nanos(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *work(void *argument)
{
	struct job *job = argument;
	double start;

	job->run(1);
	start = thread_cpu_nanos();
	job->run(job->trees);
	job->cpu_nanos = thread_cpu_nanos() - start;
	return NULL;
}

int main(void)
{
	struct job jobs[THREADS_MAX];
	char line[128];

	setlinebuf(stdout);
	printf("pid %d\n", getpid());
	while (fgets(line, sizeof(line), stdin)) {
		char *next = line;
		long spans = strtol(next, &next, 10), threads = strtol(next, &next, 10);
		long trees = strtol(next, &next, 10);
		double cpu_nanos = 0;

		if (threads < 1 || threads > THREADS_MAX)
			return 2;
		for (struct job *job = jobs; job < jobs + threads; job++) {
			*job = (struct job){ .run = spans == WIDE_SPANS ? run_wide : run_narrow,
					     .trees = trees };
			if (pthread_create(&job->thread, NULL, work, job) != 0)
				return 1;
		}
		for (struct job *job = jobs; job < jobs + threads; job++) {
			pthread_join(job->thread, NULL);
			cpu_nanos += job->cpu_nanos;
		}
		printf("%f\n", cpu_nanos / (double)(spans * threads * trees));
	}
	return 0;
}
