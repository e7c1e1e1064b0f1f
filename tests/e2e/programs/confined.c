/* SPDX-License-Identifier: MIT */
/*
 * Services that shut themselves in, before the attach if the number is 0, and else after it. A
 * second number is of names.
 */
#include "subject.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define CALLS 100000
#define NOBODY 65534
#define RULE(call, action) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)

static void require(int result)
{
	if (result != 0)
		abort();
}

static int names = 500;

static void serve(void)
{
	char name[32];

	for (int call = 0; call < CALLS; call++) {
		SPANBPF_SPAN("request");
		snprintf(name, sizeof(name), "route %d", call % names);
		mark(name);
	}
}

static void live(void (*confine)(void), long after_attach)
{
	if (!after_attach)
		confine();
	checkpoint();
	if (after_attach)
		confine();
	serve();
	checkpoint();
	_exit(0);
}

static void lock_memory(void)
{
	require(mlockall(MCL_CURRENT | MCL_FUTURE));
}

static void change_root(void)
{
	require(chroot("."));
}

static void drop_privileges(void)
{
	require(setgid(NOBODY) || setuid(NOBODY));
}

static void close_descriptors(void)
{
	closefrom(STDERR_FILENO);
}

static void filter_calls(unsigned int for_mprotect)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		RULE(read, SECCOMP_RET_ALLOW),
		RULE(write, SECCOMP_RET_ALLOW),
		RULE(exit_group, SECCOMP_RET_ALLOW),
		RULE(clone, SECCOMP_RET_ALLOW),
		RULE(set_robust_list, SECCOMP_RET_ALLOW),
		RULE(wait4, SECCOMP_RET_ALLOW),
		RULE(mprotect, for_mprotect),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { sizeof(rules) / sizeof(*rules), rules };

	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void kill_for_mprotect(void)
{
	filter_calls(SECCOMP_RET_KILL_PROCESS);
}

static void refuse_mprotect(void)
{
	filter_calls(SECCOMP_RET_ERRNO | 1);
}

static void fork_under_filter(void)
{
	int status;

	kill_for_mprotect();
	if (fork() == 0) {
		serve();
		_exit(0);
	}
	require(wait(&status) < 0 || status);
}

static void be_strict(void)
{
	mark("first");
	require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
}

static void stay_free(void)
{
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*confine)(void);
	} ways[] = {
		{ "mlockall", lock_memory },
		{ "chroot", change_root },
		{ "setuid", drop_privileges },
		{ "closefrom", close_descriptors },
		{ "seccomp", kill_for_mprotect },
		{ "seccomp_no_mprotect", refuse_mprotect },
		{ "seccomp_fork", fork_under_filter },
		{ "strict", be_strict },
		{ "free", stay_free },
	};

	if (argc > 3)
		names = (int)strtol(argv[3], NULL, 10);
	for (size_t way = 0; argc >= 3 && way < sizeof(ways) / sizeof(*ways); way++)
		if (strcmp(argv[1], ways[way].name) == 0)
			live(ways[way].confine, strtol(argv[2], NULL, 10));
	return 64;
}
