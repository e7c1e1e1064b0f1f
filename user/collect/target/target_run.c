/* SPDX-License-Identifier: MIT */
/*
 * A command that the loader starts, with every program that it runs in turn. Each runtime that
 * starts connects to the socket named in its environment and waits to be attached. One whose
 * environment was cleared is found by looking through the loader's descendants.
 */
#include "base/now.h"
#include "code/patches/move.h"
#include "collect/target/family.h"
#include "collect/target/patcher.h"
#include "collect/target/spawn.h"
#include "collect/target/waiting_room.h"
#include "os/descendants.h"
#include "os/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GENERATIONS_MAX 1000

struct started {
	struct target target;
	struct waiting_room *room;
	bool follows_forks;
	struct family *family;	 /* NULL until a program's children need it */
	struct patcher *patcher; /* NULL without --patch */
	int64_t next_search_nanos;
};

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

/* Follows the forks of a program whose children the session would otherwise miss. */
static int follow_forks(struct started *started, pid_t pid, struct error *error)
{
	struct session *session = started->target.session;
	struct error warning;

	if (!started->follows_forks || !session_misses_forks(session, pid))
		return 0;
	if (!started->family)
		started->family = family_new(session, true, &warning);
	if (started->family)
		return family_follow(started->family, pid, ADDED_ALONE, error);
	started->follows_forks = false;
	warnings_add(session_warnings(session), &warning);
	return 0;
}

/* The session must open a new module too, to name its functions after the program has gone. */
static int serve_patches(struct started *started, const struct visitor *visitor,
			 const struct patch_request *request, struct error *error)
{
	struct target *target = &started->target;

	if (visitor_has_left(visitor))
		return session_lose(target->session, LOSS_MISSED_PROCESSES, error);
	if (!is_descendant(visitor->pid))
		return 0;
	if (session_has(target->session, visitor->pid))
		session_add_pid(target->session, visitor->pid, ARRIVAL_ANNOUNCED, &target->warning);
	patcher_answer(started->patcher, visitor, request);
	return 0;
}

/* A program that has gone cannot show whose it was, but few others know the socket's name. */
static int greet(struct started *started, const struct visitor *visitor, struct error *error)
{
	struct target *target = &started->target;
	enum added added = NOT_ADDED;

	if (is_descendant(visitor->pid))
		added = session_add_pid(target->session, visitor->pid, ARRIVAL_ANNOUNCED,
					&target->warning);
	else if (process_parent_of(visitor->pid))
		return 0;
	if (added <= NOT_ADDED)
		return session_lose(target->session, LOSS_MISSED_PROCESSES, error);
	if (follow_forks(started, visitor->pid, error))
		return -1;
	if (!visitor_has_left(visitor))
		return 0;
	/* It may have forked meanwhile, and the search finds those children. */
	started->next_search_nanos = 0;
	return session_lose(target->session, LOSS_LATE_ATTACH, error);
}

static int search_descendants(struct started *started, struct error *error)
{
	struct session *session = started->target.session;
	int64_t start = clock_nanos(CLOCK_MONOTONIC);
	struct pid_list found = { 0 };
	struct error ignored; /* most have no spans, or are ending; the next search tries again */
	int result = 0;

	if (start < started->next_search_nanos)
		return 0;
	descendants_list(getpid(), &found, &ignored);
	for (size_t index = 0; result == 0 && index < found.count; index++)
		if (!session_has(session, found.items[index]) &&
		    session_add_pid(session, found.items[index], ARRIVAL_DESCENDANT, &ignored) ==
			    ADDED_ALONE)
			result = follow_forks(started, found.items[index], error);
	free(found.items);
	/* The searches take at most 0.5% of a core, however many processes and threads there are.
	 */
	started->next_search_nanos =
		start + TARGET_TEND_NANOS / 2 + 200 * (clock_nanos(CLOCK_MONOTONIC) - start);
	return result;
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
	struct started *started = (struct started *)target;
	struct patch_request request;
	struct visitor visitor;
	int result;

	reap(target, WNOHANG);
	if (session_check(target->session, error) ||
	    (started->family && family_tend(started->family, false, error) < 0))
		return -1;
	if (target->ended)
		return 0;
	/* Takes one program at a time, so that a stream of them cannot delay a window. */
	if (!waiting_room_first(started->room, &visitor))
		return search_descendants(started, error);
	result = started->patcher && patcher_read_request(&visitor, &request)
			 ? serve_patches(started, &visitor, &request, error)
			 : greet(started, &visitor, error);
	waiting_room_dismiss_first(started->room);
	return result;
}

/* A program that is still waiting has run no span yet, and so has lost none. */
static int finish(struct target *target, struct error *error)
{
	struct started *started = (struct started *)target;
	struct visitor visitor;

	waiting_room_close(started->room);
	for (int left = SOMAXCONN + SOMAXCONN; left && waiting_room_first(started->room, &visitor);
	     left--) {
		if (visitor_has_left(&visitor) &&
		    session_lose(target->session, LOSS_MISSED_PROCESSES, error))
			return -1;
		waiting_room_dismiss_first(started->room);
	}
	return started->family ? family_finish(started->family, error) : 0;
}

static int check_result(struct target *target, struct error *error)
{
	struct patcher *patcher = ((struct started *)target)->patcher;

	return patcher ? patcher_check_result(patcher, error) : 0;
}

static void forward_signal(struct target *target, int number)
{
	if (!target->ended)
		kill(target->pid, number);
}

static int free_started(struct target *target)
{
	int status;

	waiting_room_free(((struct started *)target)->room);
	family_free(((struct started *)target)->family);
	patcher_free(((struct started *)target)->patcher);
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
	struct session_options fitted = *options;
	bool serves_patches = options->patch && MOVE_IS_POSSIBLE;

	if (!started) {
		(void)error_no_memory(error);
		return NULL;
	}
	*target = (struct target){ .descriptor = -1,
				   .tend = tend,
				   .finish = finish,
				   .check_result = check_result,
				   .forward_signal = forward_signal,
				   .free = free_started };
	fitted.patches_from_inside = MOVE_IS_POSSIBLE;
	target->session = session_new(&fitted, error);
	if (target->session && serves_patches)
		started->patcher =
			patcher_new(&options->probes, session_warnings(target->session), error);
	if (target->session && (started->patcher || !serves_patches))
		started->room = waiting_room_new(error);
	started->follows_forks = options->follow_forks;
	if (started->room) {
		target->descriptor = waiting_room_descriptor(started->room);
		prctl(PR_SET_CHILD_SUBREAPER, 1);
		signal(SIGCHLD, SIG_DFL);
		target->pid = spawn(command, waiting_room_name(started->room), target->session,
				    options, mask, invoker, error);
	}
	if (target->pid > 0 && waiting_room_open(started->room, error) == 0 &&
	    follow_forks(started, target->pid, error) == 0) {
		/* The limit is raised only now, so that the command inherits the old one. */
		process_allow_many_descriptors();
		return target;
	}
	free_started(target);
	return NULL;
}
