/* SPDX-License-Identifier: MIT */
#include "code/symbol_stores/packages.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPEN_DIRECTORIES_MAX 16

static char *make_directory(const char *parent, struct error *error)
{
	char *path;

	if (asprintf(&path, "%s/spanbpf-XXXXXX", parent) < 0) {
		(void)error_no_memory(error);
		return NULL;
	}
	if (mkdtemp(path))
		return path;
	error_format_errno(error, "make a directory in %s, to unpack debug packages", parent);
	free(path);
	return NULL;
}

static int extract(const char *package, const char *directory, struct error *error)
{
	const char *command[] = { "dpkg-deb", "--extract", "--", package, directory, NULL };
	posix_spawn_file_actions_t actions;
	int status = 0, number;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	number = posix_spawnp(&pid, command[0], &actions, NULL, (char **)command, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (number)
		return error_set(
			error,
			"%s is left out, as dpkg-deb cannot be run; install dpkg, or unpack it yourself",
			package);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	return status ? error_set(
				error,
				"%s is left out, as dpkg-deb cannot unpack it; fetch it again, or make room in $TMPDIR",
				package)
		      : 0;
}

char *package_unpack(const char *package, char **scratch, struct error *error)
{
	const char *temporary = getenv("TMPDIR");
	char *directory;

	if (!*scratch)
		*scratch = make_directory(temporary && temporary[0] ? temporary : P_tmpdir, error);
	directory = *scratch ? make_directory(*scratch, error) : NULL;
	if (!directory || extract(package, directory, error) == 0)
		return directory;
	free(directory);
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	remove(path);
	return 0;
}

void packages_remove_scratch(char *scratch)
{
	if (scratch)
		nftw(scratch, remove_entry, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS);
	free(scratch);
}
