/* SPDX-License-Identifier: MIT */
#include "agent/system/child.h"

#include "base/array.h"
#include "base/now.h"
#include "base/quantity.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIABLES_MAX 64

static const char *const kept_variables[] = {
	"PATH=", "HOME=", "LANG=", "TZ=", "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=",
};

static void list_variables(const char *list[VARIABLES_MAX], const char *const *more)
{
	size_t count = 0;

	while (more && *more && count + 1 < VARIABLES_MAX)
		list[count++] = *more++;
	for (char **variable = environ; *variable; variable++)
		for (size_t index = 0; index < ARRAY_LENGTH(kept_variables); index++)
			if (count + 1 < VARIABLES_MAX &&
			    strncasecmp(*variable, kept_variables[index],
					strlen(kept_variables[index])) == 0)
				list[count++] = *variable;
	list[count] = NULL;
}

pid_t child_start(const struct child_request *request, struct error *error)
{
	const char *variables[VARIABLES_MAX];
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;

	list_variables(variables, request->variables);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSIGMASK |
					 (request->shares_group ? 0 : POSIX_SPAWN_SETPGROUP));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	for (int number = 0; number < CHILD_DESCRIPTORS; number++)
		if (request->descriptors[number])
			posix_spawn_file_actions_adddup2(&actions, request->descriptors[number],
							 number);
	posix_spawn_file_actions_addclosefrom_np(
		&actions, CHILD_DESCRIPTORS - !request->descriptors[CHILD_DESCRIPTORS - 1]);
	errno = posix_spawnp(&pid, request->program, &actions, &attributes,
			     (char *const *)request->arguments, (char *const *)variables);
	if (errno)
		pid = error_from_errno(error, "run %s", request->program);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return pid;
}

int child_wait(pid_t pid, int64_t timeout_nanos, int stop)
{
	struct pollfd descriptors[] = { { .fd = (int)syscall(SYS_pidfd_open, pid, 0),
					  .events = POLLIN },
					{ .fd = stop, .events = POLLIN } };
	int64_t end = clock_nanos(CLOCK_MONOTONIC) + timeout_nanos, left = timeout_nanos;
	int status = 0;

	for (; left > 0 && !descriptors[0].revents; left = end - clock_nanos(CLOCK_MONOTONIC)) {
		ppoll(descriptors, ARRAY_LENGTH(descriptors),
		      &(struct timespec){ left / NANOS_PER_SECOND, left % NANOS_PER_SECOND }, NULL);
		if (descriptors[1].revents) {
			kill(pid, SIGINT);
			descriptors[1].fd = -1;
		}
	}
	if (!descriptors[0].revents)
		kill(getpgid(pid) == pid ? -pid : pid, SIGKILL);
	if (descriptors[0].fd >= 0)
		close(descriptors[0].fd);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	return status;
}
