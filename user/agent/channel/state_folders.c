/* SPDX-License-Identifier: MIT */
#include "agent/channel/state_folders.h"

#include "agent/system/account.h"
#include "base/log.h"
#include "os/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The network process of an agent that was killed keeps the spool's lock for a moment. */
#define LOCK_TRIES 500
#define LOCK_WAIT_MICROS 10000

static int open_folder(const char *path, const char *name, struct error *error)
{
	int state = safe_path_make_directory(path, S_IRWXU, 0, error), folder = -1;

	if (state < 0)
		return -1;
	if (mkdirat(state, name, S_IRWXU) == 0 || errno == EEXIST)
		folder = openat(state, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0)
		error_format_errno(error, "make %s/%s", path, name);
	close(state);
	return folder;
}

/* Returns the folder; or closes it, and returns -1. Without root, spanbpf-net stays the agent's
 * user. */
static int give_away(int folder, const struct settings *settings, struct error *error)
{
	struct account account;

	if (folder < 0)
		return -1;
	if (account_find(&account, settings->run_as, error) == 0) {
		if (geteuid() != 0 || fchown(folder, account.uid, account.gid) == 0)
			return folder;
		error_format_errno(error, "give a folder in %s to user %u",
				   settings->state_directory, account.uid);
	}
	close(folder);
	return -1;
}

int state_open_spool(const struct settings *settings, struct error *error)
{
	int spool = open_folder(settings->state_directory, "spool", error), tries = 0;

	while (spool >= 0 && flock(spool, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
	       ++tries < LOCK_TRIES)
		usleep(LOCK_WAIT_MICROS);
	if (tries < LOCK_TRIES)
		return give_away(spool, settings, error);
	close(spool);
	return error_set(error,
			 "another agent is using %s/spool; give this one its own --state-dir",
			 settings->state_directory);
}

int state_open_history(const struct settings *settings)
{
	struct error error;
	int history = give_away(open_folder(settings->state_directory, "history", &error), settings,
				&error);

	if (history < 0)
		log_line(
			"warning: the history is kept only in memory, until --state-dir is a directory that the agent can write: %s",
			error.message);
	return history;
}
