/* SPDX-License-Identifier: MIT */
/* Services for the agent. Each obeys lines of standard input, and answers each with "ready". */
#include "subject.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define MILLI 1000000L

static void *volatile escaped;

static void request(long nanos)
{
	SPANBPF_FUNC();
	{
		SPANBPF_SPAN("parse");
		spin(1000);
	}
	SPANBPF_SPAN("store");
	if (nanos)
		usleep(nanos / 1000);
}

static void requests(long count)
{
	while (count-- > 0)
		request(0);
}

static void slow_requests(long count)
{
	while (count-- > 0)
		request(30 * MILLI);
}

static void long_request(long micros)
{
	request(micros * 1000);
}

static void *serve_for_ever(void *unused)
{
	for (;;) {
		request(MILLI);
		SPANBPF_WAIT("idle");
		usleep(1000);
	}
	return unused;
}

static void serve(long unused)
{
	(void)unused;
	start_thread(serve_for_ever, NULL);
}

/* A hundred children to a parent. */
static void paths(long count)
{
	char name[32];

	for (long first = 0; first < count; first += 100) {
		snprintf(name, sizeof(name), "handler %ld", first / 100);
		SPANBPF_SPAN_DYNAMIC(name);
		for (long index = first + 1; index < first + 100 && index < count; index++) {
			snprintf(name, sizeof(name), "step %ld", index - first);
			mark(name);
		}
	}
}

static void fresh_paths(long count)
{
	char name[32];

	snprintf(name, sizeof(name), "process %d", getpid());
	SPANBPF_SPAN_DYNAMIC(name);
	paths(count);
}

static void odd_names(long unused)
{
	static const char *const names[] = { "a;b", "quote\"back\\slash", "line\nbreak\ttab",
					     "stray\xff", "</script><img src=x onerror=alert(1)>" };

	(void)unused;
	for (size_t index = 0; index < sizeof(names) / sizeof(*names); index++)
		mark(names[index]);
	SPANBPF_SPAN("a");
	mark("b");
}

static void routes(long count)
{
	for (long index = 0; index < count; index++) {
		SPANBPF_LABEL("http.route", index % 4 ? "/get" : "/put");
		SPANBPF_LABEL("service_name", "inner");
		SPANBPF_LABEL("http-route", "alike");
		request(0);
	}
}

static void *leak_for_ever(void *pause)
{
	for (;;) {
		SPANBPF_SPAN("request");
		{
			SPANBPF_SPAN("scratch");
			free(escaped = calloc(4, 1 << 14));
		}
		{
			SPANBPF_SPAN("cache_insert");
			memset(escaped = malloc(1 << 18), 1, 1 << 18);
		}
		SPANBPF_SPAN("reply");
		usleep((useconds_t)(uintptr_t)pause);
	}
	return NULL;
}

/* So many MiB a second. */
static void leak(long rate)
{
	start_thread(leak_for_ever, (void *)(250000 / rate));
}

static void *burn_for(void *millis)
{
	SPANBPF_SPAN("batch");
	SPANBPF_SPAN("compress");
	spin((long)millis * MILLI);
	return NULL;
}

static void burn(long millis)
{
	start_thread(burn_for, (void *)millis);
}

static void *hang_for_ever(void *unused)
{
	SPANBPF_SPAN("job");
	SPANBPF_SPAN("connect");
	SPANBPF_SPAN("resolve");
	pause();
	return unused;
}

static void hang(long threads)
{
	while (threads-- > 0)
		start_thread(hang_for_ever, NULL);
}

static void crash(long number)
{
	SPANBPF_SPAN("request");
	SPANBPF_SPAN("decode");
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	raise((int)number);
}

/* The worker takes over standard input, under another name, and says its PID. */
static void fork_worker(long unused)
{
	(void)unused;
	if (fork() != 0)
		pause();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "renamed");
	printf("%d\n", getpid());
}

static void run_again(long unused)
{
	(void)unused;
	execl("/proc/self/exe", "again", NULL);
}

int main(void)
{
	static const struct scenario orders[] = {
		{ "requests", requests },
		{ "slow_requests", slow_requests },
		{ "long_request", long_request },
		{ "serve", serve },
		{ "paths", paths },
		{ "fresh_paths", fresh_paths },
		{ "odd_names", odd_names },
		{ "routes", routes },
		{ "leak", leak },
		{ "burn", burn },
		{ "hang", hang },
		{ "crash", crash },
		{ "fork", fork_worker },
		{ "exec", run_again },
		{ NULL, NULL },
	};
	char line[64];

	while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		char *rest = line, *name = strsep(&rest, " \n");

		if (run_scenario(orders, 3, (char *[]){ "", name, rest }))
			return 1;
	}
	return 0;
}
