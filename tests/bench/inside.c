/* SPDX-License-Identifier: MIT */
/* The profiled program. For each operation named on standard input, prints its nanoseconds. */
#include "operations.h"

#include <pthread.h>
#include <spanbpf.h>
#include <stdio.h>
#include <string.h>

#define BATCHES 100

static void *volatile escaped;

static void span(void)
{
	SPANBPF_SPAN("span");
}

static void label(void)
{
	SPANBPF_LABEL("route", "/api/users");
}

static void record(void)
{
	SPANBPF_RECORD("record", SPANBPF_NOW());
}

static void allocation(void)
{
	escaped = malloc(64);
	free(escaped);
}

static void *partner(void *unused)
{
	SPANBPF_FUNC();
	for (;;)
		pass(there[0], back[1]);
	return unused;
}

int main(void)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} operations[] = {
		{ "span\n", span },	      { "label\n", label },
		{ "record\n", record },	      { "ping-pong\n", round_trip },
		{ "getppid\n", system_call }, { "100 getppids\n", system_calls },
		{ "page fault\n", fault },    { "malloc and free\n", allocation },
	};
	pthread_t thread;
	char line[64];

	prepare_operations();
	pthread_create(&thread, NULL, partner, NULL);
	dprintf(STDOUT_FILENO, "started\n");
	while (fgets(line, sizeof(line), stdin)) {
		SPANBPF_SPAN("operation");
		for (size_t index = 0; index < sizeof(operations) / sizeof(*operations); index++)
			if (strcmp(line, operations[index].name) == 0)
				dprintf(STDOUT_FILENO, "%f\n",
					best_nanos(operations[index].run, BATCHES));
	}
	return 0;
}
