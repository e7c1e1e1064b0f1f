/* SPDX-License-Identifier: MIT */
#include "agent/dumps/command.h"

#include "agent/dumps/rotation.h"
#include "agent/system/child.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLACEHOLDER "{dump}"

static void list_arguments(const char **arguments, const struct text_list *command,
			   const char *path)
{
	size_t count = command->count;

	arguments[count] = path;
	for (size_t index = 0; index < count; index++) {
		arguments[index] = command->items[index];
		if (strcmp(arguments[index], PLACEHOLDER) != 0)
			continue;
		arguments[index] = path;
		arguments[count] = NULL;
	}
}

static int run(const struct dump *dump, const char *const *arguments, const char *path, int input,
	       struct error *error)
{
	char where[PATH_MAX + 32], target[128], rule[128];
	int status;
	pid_t pid;

	snprintf(where, sizeof(where), "SPANBPF_DUMP=%s", path);
	snprintf(target, sizeof(target), "SPANBPF_TARGET=%s", reason_text(dump->reason, "target"));
	snprintf(rule, sizeof(rule), "SPANBPF_RULE=%s", reason_text(dump->reason, "rule"));
	pid = child_start(
		&(struct child_request){ .program = arguments[0],
					 .arguments = arguments,
					 .variables = (const char *[]){ where, target, rule, NULL },
					 .descriptors = { [STDIN_FILENO] = input,
							  [STDOUT_FILENO] = STDERR_FILENO } },
		error);
	status = pid < 0 ? 0 : child_wait(pid, dump->settings->dumps->command_timeout_nanos, -1);
	if (WIFSIGNALED(status))
		return error_set(
			error,
			"%s was killed by signal %d; if it needs longer, raise command_timeout",
			arguments[0], WTERMSIG(status));
	if (status)
		return error_set(error, "%s ended with status %d; see what it printed",
				 arguments[0], WEXITSTATUS(status));
	return pid < 0 ? -1 : 0;
}

int dump_run_command(const struct dump *dump, struct error *error)
{
	const struct text_list *command = &dump->settings->dumps->command;
	const char *path = reason_text(dump->reason, "dump"), **arguments;
	int input, result;

	if (!command->count)
		return 0;
	arguments = calloc(command->count + 2, sizeof(*arguments));
	input = memfd_create(DUMP_REASON, MFD_CLOEXEC);
	if (arguments && input >= 0 && json_dumpfd(dump->reason, input, JSON_COMPACT) == 0 &&
	    lseek(input, 0, SEEK_SET) == 0) {
		list_arguments(arguments, command, path ? path : "");
		result = run(dump, arguments, path ? path : "", input, error);
	} else {
		result = error_from_errno(error, "prepare the command's input");
	}
	if (input >= 0)
		close(input);
	free(arguments);
	return result;
}
