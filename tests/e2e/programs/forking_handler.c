/* SPDX-License-Identifier: MIT */
/* A signal handler forks, mostly while it has interrupted the runtime. */
#include "subject.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#define CHILDREN 40

static volatile sig_atomic_t children, is_child;
static long calls_in_child;
static int stays_in_handler;

static _Noreturn void work_in_child(void)
{
	for (long call = 0; call < calls_in_child; call++)
		mark("child");
	_exit(0);
}

static void wait_for(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || status != 0)
		_exit(1);
}

static void ring_soon(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL);
}

static void fork_one(int number)
{
	pid_t child = fork();

	is_child = number && child == 0;
	if (is_child && stays_in_handler)
		work_in_child();
	if (is_child)
		return;
	wait_for(child);
	if (++children < CHILDREN)
		ring_soon();
}

static __attribute__((noinline)) void turn(void)
{
	SPANBPF_SPAN("turn");
}

static void returns(long calls)
{
	calls_in_child = calls;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_one }, NULL);
	ring_soon();
	while (children < CHILDREN && !is_child)
		turn();
	if (is_child)
		work_in_child();
}

static void returns_in_a_child(long calls)
{
	pid_t child = fork();

	if (child == 0)
		returns(calls);
	else
		wait_for(child);
}

static void stays(long calls)
{
	stays_in_handler = 1;
	returns(calls);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "returns", returns },
		{ "returns_in_a_child", returns_in_a_child },
		{ "stays", stays },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
