/* SPDX-License-Identifier: MIT */
/* What the test programs share. A test steps one through its scenario by standard input. */
#ifndef SUBJECT_H
#define SUBJECT_H

#include <pthread.h>
#include <spanbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct scenario {
	const char *name;
	void (*run)(long number);
};

/* Tells the test that this point has been reached, and waits for its word to go on. */
static inline void checkpoint(void)
{
	char byte;

	if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) < 0)
		abort();
}

static inline long now_nanos(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline void spin(long nanos)
{
	for (long end = now_nanos() + nanos; now_nanos() < end;)
		;
}

static inline void mark(const char *name)
{
	SPANBPF_SPAN_DYNAMIC(name);
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, argument) != 0)
		abort();
	return thread;
}

static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
	for (; argc > 1 && scenarios->name; scenarios++) {
		if (strcmp(scenarios->name, argv[1]) == 0) {
			if (getenv("CHECKPOINT_FIRST"))
				checkpoint();
			scenarios->run(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
			return 0;
		}
	}
	return 64;
}

#endif
