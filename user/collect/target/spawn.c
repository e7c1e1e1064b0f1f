/* SPDX-License-Identifier: MIT */
#include "collect/target/spawn.h"

#include "base/installed.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <spanbpf/arena.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the child reports to the loader before its exec. */
struct failure {
	bool is_untraced; /* this alone is not a failure */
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

/* The loader has started no other thread yet, so libc is safe to use here. */
static _Noreturn void run_child(char *const *command, const char *socket_name, const sigset_t *mask,
				const struct invoker *invoker, bool is_traced, bool follows_forks,
				int report)
{
	struct failure failure = { 0 };

	if (is_traced && ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0 &&
	    write(report, &(struct failure){ .is_untraced = true }, sizeof(failure)) < 0)
		_exit(126);
	/* Capabilities that the loader was given in place of root are not the command's. */
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	if (setenv(ARENA_RUN_VARIABLE, socket_name, 1) == 0 &&
	    (follows_forks ? setenv(ARENA_FORKS_VARIABLE, "1", 1)
			   : unsetenv(ARENA_FORKS_VARIABLE)) == 0 &&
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

static int prepend(const char *variable, const char *item, struct error *error)
{
	const char *others = getenv(variable);
	char *value;
	int result;

	if (asprintf(&value, "%s%s%s", item, others && others[0] ? ":" : "", others ? others : "") <
	    0)
		return error_no_memory(error);
	result = setenv(variable, value, 1);
	free(value);
	return result ? error_no_memory(error) : 0;
}

static int preload(const char *library, struct error *error)
{
	char path[PATH_MAX];

	if (installed_find(library, path, error))
		return -1;
	if (strpbrk(path, " :"))
		return error_set(
			error,
			"cannot preload %s, as its path has a space or a colon; install spanbpf elsewhere",
			path);
	return prepend("LD_PRELOAD", path, error);
}

static int offer_runtime(struct error *error)
{
	char path[PATH_MAX];

	if (installed_find(SPANBPF_SONAME, path, error))
		return -1;
	return setenv(ARENA_RUNTIME_VARIABLE, path, 1) ? error_no_memory(error) : 0;
}

/* AddressSanitizer must be told to accept a preloaded library that comes before its own. */
static int prepare_environment(const struct session_options *options, struct error *error)
{
	if (options->patch && preload("spanbpf-first.so", error))
		return -1;
	if (session_reads_code(options) &&
	    (preload(options->patch ? "spanbpf-patch.so" : "libspanbpf_wait.so", error) ||
	     prepend("ASAN_OPTIONS", "verify_asan_link_order=0", error)))
		return -1;
	if (wants_allocation_stacks(options) && offer_runtime(error))
		return -1;
	return options->alloc ? preload("libspanbpf_alloc.so", error) : 0;
}

/* A 32-bit program cannot load the preloaded library either. Its entries are half as wide. */
static bool is_unable_to_announce(pid_t pid)
{
	uint64_t entry[2] = { 0 };
	char path[32];
	FILE *vector;

	snprintf(path, sizeof(path), "/proc/%d/auxv", pid);
	vector = fopen(path, "re");
	while (vector && entry[0] != AT_BASE && entry[0] <= UINT32_MAX &&
	       fread(entry, sizeof(entry), 1, vector) == 1)
		;
	if (vector)
		fclose(vector);
	return entry[0] > UINT32_MAX || (entry[0] == AT_BASE && !entry[1]);
}

/* A child that is being traced stops at its exec. */
static void release_after_exec(pid_t pid, struct session *session)
{
	siginfo_t stop = { 0 };
	struct error failure, result;

	if (waitid(P_PID, (id_t)pid, &stop, WSTOPPED | WEXITED | WNOWAIT) != 0 ||
	    stop.si_code != CLD_TRAPPED)
		return;
	if (is_unable_to_announce(pid) &&
	    session_add_pid(session, pid, ARRIVAL_ANNOUNCED, &failure) < 0) {
		/* An engine that has refused the program says so itself, at the end. */
		if (session_check_result(session, &result) == 0 ||
		    strcmp(result.message, failure.message) != 0)
			warnings_add(session_warnings(session), &failure);
		(void)session_lose(session, LOSS_MISSED_PROCESSES, &failure);
	}
	ptrace(PTRACE_DETACH, pid, NULL, stop.si_status == SIGTRAP ? 0L : (long)stop.si_status);
}

pid_t spawn(char *const *command, const char *socket_name, struct session *session,
	    const struct session_options *options, const sigset_t *mask,
	    const struct invoker *invoker, struct error *error)
{
	bool is_traced = session_reads_code(options) && !options->patch;
	struct failure failure;
	int report[2];
	pid_t pid;

	if (prepare_environment(options, error))
		return -1;
	if (pipe2(report, O_CLOEXEC) != 0)
		return error_from_errno(error, "start %s", command[0]);
	pid = fork();
	if (pid == 0)
		run_child(command, socket_name, mask, invoker, is_traced, options->follow_forks,
			  report[1]);
	if (pid < 0)
		error_format_errno(error, "start %s", command[0]);
	close(report[1]);
	while (pid > 0 && read(report[0], &failure, sizeof(failure)) == sizeof(failure)) {
		is_traced &= !failure.is_untraced;
		if (failure.is_untraced)
			continue;
		waitpid(pid, NULL, 0);
		pid = explain(&failure, command[0], invoker, error);
	}
	close(report[0]);
	if (pid > 0 && is_traced)
		release_after_exec(pid, session);
	return pid;
}
