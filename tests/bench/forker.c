/* SPDX-License-Identifier: MIT */
/*
 * A server that forks. It reads a command from each line, and answers with the nanoseconds taken.
 *
 *   fork N      serves N requests, each in a child of its own
 *   start N     starts N workers, each of which serves a request every 100 ms
 */
#include <spanbpf.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAUSE_MICROS 100000

static long long nanos(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static __attribute__((noinline)) void serve(void)
{
	SPANBPF_SPAN("request");
}

static void make_child(int is_worker)
{
	pid_t child = fork();

	if (child < 0)
		abort();
	if (child > 0) {
		waitpid(child, NULL, is_worker ? WNOHANG : 0);
		return;
	}
	if (is_worker)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	do
		serve();
	while (is_worker && usleep(PAUSE_MICROS) == 0);
	_exit(0);
}

int main(void)
{
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		long long start = nanos();

		for (long count = strtol(line + strcspn(line, " "), NULL, 10); count > 0; count--)
			make_child(line[0] == 's');
		dprintf(STDOUT_FILENO, "%lld\n", nanos() - start);
	}
}
