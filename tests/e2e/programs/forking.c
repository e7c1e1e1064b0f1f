/* SPDX-License-Identifier: MIT */
/* Servers that fork. */
#include "subject.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define REQUESTS 100
#define SCRIBBLED_BYTES (16UL << 20)

static void serve(long requests)
{
	while (requests-- > 0) {
		SPANBPF_SPAN("request");
	}
}

/* Aborts unless every child has ended with that status. */
static void wait_for_all(int expected)
{
	for (int status; wait(&status) > 0;)
		if (status != expected)
			abort();
}

static void child_each(long children, pid_t (*make_child)(void))
{
	checkpoint();
	while (children-- > 0) {
		if (make_child() == 0) {
			serve(1);
			_exit(0);
		}
		wait_for_all(0);
	}
	checkpoint();
}

static void per_request(long children)
{
	child_each(children, fork);
}

static void without_handlers(long children)
{
	serve(1);
	child_each(children, _Fork);
}

static pid_t bare_clone(void)
{
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void cloning(long children)
{
	child_each(children, bare_clone);
}

/* The process that serves is itself a child, as a daemon is. It prints its PID. */
static void daemon_per_request(long children)
{
	if (fork() != 0) {
		wait_for_all(0);
		return;
	}
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	per_request(children);
}

/* Each worker waits inside a span, serves its requests when told to, and ends when told to. */
static void prefork(long workers)
{
	int serving[2], ending[2], done[2];
	char byte = 0;

	SPANBPF_SPAN("master");
	if (pipe(serving) || pipe(ending) || pipe(done))
		abort();
	for (long worker = 0; worker < workers; worker++) {
		if (fork() != 0)
			continue;
		close(serving[1]);
		close(ending[1]);
		SPANBPF_ENTER(waiting, "accept");
		if (write(done[1], &byte, 1) != 1 || read(serving[0], &byte, 1) != 0)
			abort();
		SPANBPF_LEAVE(waiting);
		serve(REQUESTS);
		_exit(write(done[1], &byte, 1) != 1 || read(ending[0], &byte, 1) != 0);
	}
	for (int step = 0; step < 2; step++) {
		for (long worker = 0; worker < workers; worker++)
			if (read(done[0], &byte, 1) != 1)
				abort();
		checkpoint();
		close(step ? ending[1] : serving[1]);
	}
	wait_for_all(0);
}

/* The parent's span is short. The child works on inside it, and never leaves it. */
static void background_save(long millis)
{
	{
		SPANBPF_SPAN("bgsave");
		if (fork() == 0) {
			{
				SPANBPF_SPAN("save");
				usleep((useconds_t)millis * 1000);
			}
			_exit(0);
		}
	}
	wait_for_all(0);
}

static void killed_children(long children)
{
	while (children-- > 0) {
		if (fork() == 0) {
			serve(10);
			SPANBPF_SPAN("doomed");
			raise(SIGKILL);
		}
		wait_for_all(SIGKILL);
	}
}

static void scribble_on_shared_memory(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];

	while (maps && fgets(line, sizeof(line), maps)) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		size_t bytes = end - start < SCRIBBLED_BYTES ? end - start : SCRIBBLED_BYTES;

		if (!strstr(rest, "spanbpf") || !strstr(rest, "memfd:") ||
		    mprotect((void *)start, bytes, PROT_READ | PROT_WRITE) != 0)
			continue;
		/* The guard pages lie between these two parts. */
		memset((void *)start, 0xa7, bytes < 16384 ? bytes : 16384);
		if (bytes > 32768)
			memset((char *)start + 32768, 0xa7, bytes - 32768);
	}
	_exit(!maps);
}

static void scribbling_child(long requests)
{
	{
		SPANBPF_SPAN("parent");
		serve(requests);
		if (fork() == 0)
			scribble_on_shared_memory();
		wait_for_all(0);
		serve(requests);
	}
	for (int child = 0; child < 10; child++) {
		if (fork() == 0) {
			mark("later child");
			_exit(0);
		}
		wait_for_all(0);
	}
}

static void sleeping_children(long children)
{
	while (children-- > 0) {
		if (fork() == 0) {
			{
				SPANBPF_SPAN("nap");
				usleep(5000);
			}
			_exit(0);
		}
		wait_for_all(0);
	}
}

/* At each step, a long-lived child serves a request, and says whether its spans were on. */
static void child_reports(long unused)
{
	(void)unused;
	if (fork() != 0) {
		wait_for_all(0);
		return;
	}
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
		serve(1);
		dprintf(STDOUT_FILENO, SPANBPF_NOW() ? "on\n" : "off\n");
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "per_request", per_request },
		{ "without_handlers", without_handlers },
		{ "cloning", cloning },
		{ "daemon_per_request", daemon_per_request },
		{ "prefork", prefork },
		{ "background_save", background_save },
		{ "killed_children", killed_children },
		{ "scribbling_child", scribbling_child },
		{ "sleeping_children", sleeping_children },
		{ "child_reports", child_reports },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
