/* SPDX-License-Identifier: MIT */
#include "agent/channel/net_process.h"

#include "agent/channel/channel.h"
#include "agent/settings/packing.h"
#include "agent/system/account.h"
#include "agent/system/child.h"
#include "base/installed.h"
#include "base/quantity.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PROGRAM_NAME "spanbpf-net"

pid_t net_process_start(const char *job, const char *user, int output, int *channel,
			struct error *error)
{
	char path[PATH_MAX], uid[16], gid[16];
	struct account account;
	int ends[2];
	pid_t pid;

	if (installed_find(PROGRAM_NAME, path, error) || account_find(&account, user, error))
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_from_errno(error, "make a socket pair");
	snprintf(uid, sizeof(uid), "%u", account.uid);
	snprintf(gid, sizeof(gid), "%u", account.gid);
	pid = child_start(
		&(struct child_request){
			.program = path,
			.arguments = (const char *[]){ PROGRAM_NAME, job, SPANBPF_VERSION, uid, gid,
						       NULL },
			.descriptors = { [STDOUT_FILENO] = output, [CHANNEL_DESCRIPTOR] = ends[1] },
			.shares_group = output != 0 },
		error);
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	*channel = pid < 0 ? -1 : ends[0];
	return pid;
}

static int take_verdict(struct config *config, const struct blob *verdict, struct error *error)
{
	const char *newline = memchr(verdict->bytes, '\n', verdict->size);
	int length = newline ? (int)(newline - verdict->bytes) : 0;

	if (!newline)
		return 0;
	error_format(error, "%.*s", (int)verdict->size - length - 1, newline + 1);
	return length ? origins_blame(&config->origins, error, "%.*s", length, verdict->bytes) : -1;
}

int net_process_run(const char *job, struct config *config, int output, struct error *error)
{
	const char *user = config->settings->run_as;
	struct message settings = { .header.kind = MESSAGE_SETTINGS, .descriptor = -1 }, verdict;
	int channel = -1, result;
	pid_t pid = net_process_start(job, user ? user : "nobody", output, &channel, error);

	if (pid < 0)
		return -1;
	settings.body = settings_pack(config->settings, error);
	if (settings.body && channel_send(channel, &settings, &(size_t){ 0 }, 0) > 0 &&
	    channel_receive(channel, &verdict, sizeof(*error))) {
		result = take_verdict(config, verdict.body, error);
		message_release(&verdict);
	} else {
		result = error_set(
			error, PROGRAM_NAME
			" ended too soon; see what it printed, or run `make install` again");
	}
	message_release(&settings);
	close(channel);
	child_wait(pid, NANOS_PER_SECOND, -1);
	return result;
}
