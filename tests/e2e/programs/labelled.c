/* SPDX-License-Identifier: MIT */
/* Labels, waits and records. */
#include "subject.h"

#define MILLI 1000000L

static void handle(const char *route, const char *tenant)
{
	SPANBPF_SPAN("accept");
	SPANBPF_LABEL("route", route);
	SPANBPF_SPAN("handle");
	{
		SPANBPF_LABEL("tenant", tenant);
		SPANBPF_LABEL("route", "inner");
		mark("query");
	}
	mark("reply");
}

static void routes(long count)
{
	for (long index = 0; index < count; index++)
		handle(index % 4 ? "/a" : "/b", "t");
}

static void flood(long count)
{
	char value[24];

	for (long index = 0; index < count; index++) {
		snprintf(value, sizeof(value), "%ld", index);
		SPANBPF_LABEL("user", value);
		SPANBPF_LABEL("region", index < count - 1 ? "east" : "west");
		SPANBPF_SPAN("call");
	}
}

static void awkward_values(long unused)
{
	char long_value[400] = "";
	const char *values[] = { NULL, "", "a\xff\"b=c,\n",
				 memset(long_value, 'x', sizeof(long_value) - 1) };

	(void)unused;
	for (size_t index = 0; index < sizeof(values) / sizeof(*values); index++) {
		SPANBPF_LABEL("key", values[index]);
		SPANBPF_SPAN("call");
	}
}

static void labelled_in_flight(long unused)
{
	char route[] = "/early";

	(void)unused;
	SPANBPF_LABEL("route", route);
	route[1] = 'X';
	SPANBPF_WAIT("poll");
	checkpoint();
	mark("callback");
	checkpoint();
}

static void *consume(void *queued_at)
{
	{
		SPANBPF_WAIT("next job");
		usleep(100000);
	}
	SPANBPF_SPAN("job");
	SPANBPF_RECORD("queued", *(uint64_t *)queued_at);
	spin(5 * MILLI);
	return NULL;
}

static void hand_over(long count)
{
	while (count-- > 0) {
		uint64_t queued_at = SPANBPF_NOW();

		pthread_join(start_thread(consume, &queued_at), NULL);
	}
}

static void queued_before_attach(long unused)
{
	uint64_t queued_at = SPANBPF_NOW();

	(void)unused;
	checkpoint();
	SPANBPF_RECORD("queued", queued_at);
	checkpoint();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "routes", routes },
		{ "flood", flood },
		{ "awkward_values", awkward_values },
		{ "labelled_in_flight", labelled_in_flight },
		{ "hand_over", hand_over },
		{ "queued_before_attach", queued_before_attach },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
