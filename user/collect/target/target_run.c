/* SPDX-License-Identifier: MIT */
/*
 * A command that the loader starts, with every program that it runs in turn. Each runtime that
 * starts connects to the socket named in its environment and waits to be attached. One whose
 * environment was cleared is found by looking through the loader's descendants.
 */
#include "base/now.h"
#include "collect/target/spawn.h"
#include "os/descendants.h"
#include "os/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define GENERATIONS_MAX 1000

struct started {
	struct target target;
	char socket_name[48];
	int64_t next_search_nanos;
};

static int listen_for_runtimes(struct started *started, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	unsigned long long nonce = 0;
	int length;

	if (getrandom(&nonce, sizeof(nonce), GRND_NONBLOCK) != sizeof(nonce))
		nonce = (unsigned long long)clock_nanos(CLOCK_REALTIME);
	length = snprintf(started->socket_name, sizeof(started->socket_name), "spanbpf-%d-%016llx",
			  getpid(), nonce);
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", started->socket_name);
	started->target.descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (started->target.descriptor < 0 ||
	    bind(started->target.descriptor, (struct sockaddr *)&address,
		 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) != 0 ||
	    listen(started->target.descriptor, SOMAXCONN) != 0)
		return error_from_errno(error, "make a socket for the command's programs");
	return 0;
}

/*
 * Anyone can connect to the socket, so the peer must descend from the loader. Orphans are adopted
 * by the loader, so that holds for all of the command's programs. The search starts again if an
 * ancestor exits during it.
 */
static bool is_descendant(pid_t pid)
{
	pid_t ancestor = pid;

	for (int step = 0; step < GENERATIONS_MAX; step++) {
		pid_t parent = process_parent_of(ancestor);

		if (parent == getpid())
			return true;
		if (parent <= 0 && (ancestor == pid || ancestor == 1))
			break;
		ancestor = parent > 0 ? parent : pid;
	}
	return false;
}

static int greet(struct target *target, int connection, struct error *error)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
	    !is_descendant(peer.pid) ||
	    session_add_pid(target->session, peer.pid, ARRIVAL_ANNOUNCED, &target->warning) > 0)
		return 0;
	return session_lose(target->session, LOSS_MISSED_PROCESSES, error);
}

static void search_descendants(struct started *started)
{
	int64_t start = clock_nanos(CLOCK_MONOTONIC);
	pid_t found[DESCENDANTS_MAX];
	struct error ignored;
	size_t count;

	if (start < started->next_search_nanos)
		return;
	count = descendants_list(getpid(), found);
	for (size_t index = 0; index < count; index++)
		if (!session_has(started->target.session, found[index]))
			session_add_pid(started->target.session, found[index], ARRIVAL_DESCENDANT,
					&ignored);
	/*
	 * The searches take at most 0.5% of a core, however many processes and threads there are.
	 */
	started->next_search_nanos =
		start + TARGET_TEND_NANOS / 2 + 200 * (clock_nanos(CLOCK_MONOTONIC) - start);
}

static void reap(struct target *target, int options)
{
	pid_t pid;
	int status;

	while (!target->ended && (pid = waitpid(-1, &status, options)) != 0) {
		if (pid == target->pid)
			target->exit_status =
				WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		target->ended = pid == target->pid || (pid < 0 && errno != EINTR);
	}
}

static int tend(struct target *target, struct error *error)
{
	int connection;

	reap(target, WNOHANG);
	if (session_check(target->session, error))
		return -1;
	if (target->ended)
		return 0;
	/* Takes one connection at a time, so that a stream of them cannot delay a window. */
	connection = accept4(target->descriptor, NULL, NULL, SOCK_CLOEXEC);
	if (connection >= 0) {
		int result = greet(target, connection, error);

		close(connection);
		return result;
	}
	search_descendants((struct started *)target);
	return 0;
}

static void forward_signal(struct target *target, int number)
{
	if (!target->ended)
		kill(target->pid, number);
}

static int free_started(struct target *target)
{
	int status;

	if (target->descriptor >= 0)
		close(target->descriptor);
	session_free(target->session);
	if (target->pid > 0)
		reap(target, 0);
	status = target->exit_status;
	free(target);
	return status;
}

struct target *target_run(char *const *command, const sigset_t *mask, const struct invoker *invoker,
			  const struct session_options *options, struct error *error)
{
	struct started *started = calloc(1, sizeof(*started));
	struct target *target = (struct target *)started;

	if (!started) {
		(void)error_no_memory(error);
		return NULL;
	}
	*target = (struct target){ .descriptor = -1,
				   .tend = tend,
				   .forward_signal = forward_signal,
				   .free = free_started };
	target->session = session_new(options, error);
	if (target->session && listen_for_runtimes(started, error) == 0) {
		prctl(PR_SET_CHILD_SUBREAPER, 1);
		signal(SIGCHLD, SIG_DFL);
		target->pid = spawn(command, started->socket_name, target->session, options, mask,
				    invoker, error);
	}
	if (target->pid > 0) {
		/* The limit is raised only now, so that the command inherits the old one. */
		process_allow_many_descriptors();
		return target;
	}
	free_started(target);
	return NULL;
}
