/* SPDX-License-Identifier: MIT */
#include "collect/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <spanbpf/arena.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALLOC_LIBRARY "libspanbpf_alloc.so"

struct failure {
	bool in_exec;
	int number;
};

static int become(const struct invoker *invoker)
{
	const struct passwd *user = getpwuid(invoker->uid);

	if (user && (setenv("HOME", user->pw_dir, 1) || setenv("USER", user->pw_name, 1) ||
		     setenv("LOGNAME", user->pw_name, 1)))
		return -1;
	if (user ? initgroups(user->pw_name, invoker->gid) : setgroups(1, &invoker->gid))
		return -1;
	if (setresgid(invoker->gid, invoker->gid, invoker->gid))
		return -1;
	return setresuid(invoker->uid, invoker->uid, invoker->uid);
}

/* The loader's other thread is blocked in read and holds no lock, so libc is safe to use here. */
static _Noreturn void run_child(char *const *command, const char *socket_name, const sigset_t *mask,
				const struct invoker *invoker, int report)
{
	struct failure failure = { 0 };

	if (setenv(ARENA_RUN_VARIABLE, socket_name, 1) == 0 &&
	    (!invoker->present || become(invoker) == 0)) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(command[0], command);
		failure.in_exec = true;
	}
	failure.number = errno;
	_exit(write(report, &failure, sizeof(failure)) == sizeof(failure) ? 127 : 126);
}

static int explain(const struct failure *failure, const char *name, const struct invoker *invoker,
		   struct error *error)
{
	errno = failure->number;
	if (!failure->in_exec)
		return error_from_errno(error, "become user %u, who ran sudo", invoker->uid);
	if (errno == ENOENT && !strchr(name, '/'))
		return error_set(error,
				 "cannot run %s: it is not on PATH; give its path, as in ./%s",
				 name, name);
	return error_from_errno(error, "run %s", name);
}

/* It is beside the loader in a build, and in LIBDIR once that is installed. */
static int preload_alloc_library(struct error *error)
{
	static const char *const places[] = { "", "/" SPANBPF_LIBDIR_FROM_BINDIR };
	char directory[PATH_MAX] = "", path[2 * PATH_MAX], *value;
	const char *others = getenv("LD_PRELOAD");
	size_t place = 0;
	int result;

	if (readlink("/proc/self/exe", directory, sizeof(directory) - 1) <= 0)
		return error_from_errno(error, "find where spanbpf is");
	*strrchr(directory, '/') = '\0';
	do
		snprintf(path, sizeof(path), "%s%s/" ALLOC_LIBRARY, directory, places[place]);
	while (access(path, R_OK) != 0 && ++place < sizeof(places) / sizeof(*places));
	if (access(path, R_OK) != 0)
		return error_set(error,
				 "--alloc needs " ALLOC_LIBRARY
				 ", which is not at %s; run `make install`",
				 path);
	if (strpbrk(path, " :"))
		return error_set(
			error,
			"--alloc cannot preload %s, as its path has a space or a colon; install spanbpf elsewhere",
			path);
	if (asprintf(&value, "%s%s%s", path, others && others[0] ? ":" : "", others ? others : "") <
	    0)
		return error_no_memory(error);
	result = setenv("LD_PRELOAD", value, 1);
	free(value);
	return result ? error_no_memory(error) : 0;
}

pid_t spawn(char *const *command, const char *socket_name, bool preload_alloc, const sigset_t *mask,
	    const struct invoker *invoker, struct error *error)
{
	struct failure failure;
	int report[2];
	pid_t pid;

	if (preload_alloc && preload_alloc_library(error))
		return -1;
	if (pipe2(report, O_CLOEXEC) != 0)
		return error_from_errno(error, "start %s", command[0]);
	pid = fork();
	if (pid == 0)
		run_child(command, socket_name, mask, invoker, report[1]);
	if (pid < 0)
		error_format_errno(error, "start %s", command[0]);
	close(report[1]);
	if (pid > 0 && read(report[0], &failure, sizeof(failure)) == sizeof(failure)) {
		waitpid(pid, NULL, 0);
		pid = explain(&failure, command[0], invoker, error);
	}
	close(report[0]);
	return pid;
}
