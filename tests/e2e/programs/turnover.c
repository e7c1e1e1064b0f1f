/* SPDX-License-Identifier: MIT */
/* Programs whose threads, names and labels come and go. */
#include "subject.h"

#include <stdio.h>

#define JOBS 2000

static void jobs(long first, long count)
{
	char name[32];

	for (long job = first; job < first + count; job++) {
		snprintf(name, sizeof(name), "job %ld", job);
		mark(name);
	}
}

static void tenants(long first, long count)
{
	char name[32];

	for (long tenant = first; tenant < first + count; tenant++) {
		snprintf(name, sizeof(name), "%ld", tenant);
		SPANBPF_LABEL("tenant", name);
		SPANBPF_SPAN("request");
	}
}

static void *own_paths(void *number)
{
	char name[32];

	snprintf(name, sizeof(name), "thread %ld", (long)number);
	SPANBPF_SPAN_DYNAMIC(name);
	jobs(0, JOBS);
	return NULL;
}

static void short_threads(long threads)
{
	for (long thread = 0; thread < threads; thread++)
		pthread_join(start_thread(own_paths, (void *)thread), NULL);
}

/* Each step brings as many new tenants and names as the limits allow, and one more of each. */
static void generations(long names)
{
	for (long step = 0;; step++) {
		checkpoint();
		tenants(1000 * step, 257);
		jobs(100000 * step, names + 1);
	}
}

static void labels_after_names(long names)
{
	jobs(0, names);
	tenants(0, 300);
}

/* It stays inside one span, while the paths below that outgrow several arenas. */
static void growing(long names)
{
	SPANBPF_SPAN("outer");
	SPANBPF_ID(7);
	usleep(20000);
	jobs(0, names);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "short_threads", short_threads },
		{ "generations", generations },
		{ "labels_after_names", labels_after_names },
		{ "growing", growing },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
