/* SPDX-License-Identifier: MIT */
#include "agent/channel/net_link.h"

#include "agent/channel/net_process.h"
#include "agent/system/child.h"
#include "agent/system/directory.h"
#include "agent/system/listener.h"
#include "base/array.h"
#include "base/log.h"
#include "base/now.h"
#include "base/quantity.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUEUE_BYTES_MAX (16UL << 20)
#define QUEUE_MESSAGES_MAX 4096
#define RESTART_NANOS NANOS_PER_SECOND
#define PARTING_NANOS (10 * NANOS_PER_SECOND)
/* An agent that was killed leaves its spanbpf-net a moment to finish. */
#define LOCK_TRIES 500
#define LOCK_WAIT_MICROS 10000

void uplink_init(struct uplink *uplink)
{
	*uplink = (struct uplink){ .listener = -1, .spool = -1, .channel = -1 };
}

static void count_lost(struct uplink *uplink, const struct message_header *header)
{
	uplink->lost_windows += header->kind == MESSAGE_WINDOW;
	uplink->lost_reports += header->kind == MESSAGE_REPORT;
	for (int pull = 0; header->kind == MESSAGE_SLICE && pull < PULLS_MAX; pull++)
		uplink->pull_losses[pull] += header->pulls >> pull & 1;
}

static void drop_first(struct uplink *uplink, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		uplink->queued_bytes -=
			uplink->queue[index].body ? uplink->queue[index].body->size : 0;
		message_release(&uplink->queue[index]);
	}
	uplink->count -= count;
	if (count)
		memmove(uplink->queue, uplink->queue + count,
			uplink->count * sizeof(*uplink->queue));
}

static void flush(struct uplink *uplink)
{
	size_t gone = 0;

	for (; gone < uplink->count && channel_send(uplink->channel, &uplink->queue[gone],
						    &uplink->first_sent, MSG_DONTWAIT) > 0;
	     gone++)
		uplink->first_sent = 0;
	drop_first(uplink, gone);
}

/* Takes over the message. */
static void enqueue(struct uplink *uplink, struct message message)
{
	struct error ignored;

	if (!uplink->pid ||
	    array_reserve(uplink->queue, uplink->capacity, uplink->count + 1, &ignored)) {
		count_lost(uplink, &message.header);
		message_release(&message);
		return;
	}
	uplink->queue[uplink->count++] = message;
	uplink->queued_bytes += message.body ? message.body->size : 0;
	flush(uplink);
}

void uplink_send(struct uplink *uplink, enum message_kind kind, const char *target,
		 struct blob *body)
{
	struct message message = { { .kind = kind, .pulls = uplink->pulls }, body, -1 };

	snprintf(message.header.target, TARGET_NAME_BYTES, "%s", target);
	if (!body || uplink->queued_bytes > QUEUE_BYTES_MAX || uplink->count > QUEUE_MESSAGES_MAX) {
		count_lost(uplink, &message.header);
		return;
	}
	blob_hold(body);
	enqueue(uplink, message);
}

static void send_settings(struct uplink *uplink)
{
	if (uplink->listener >= 0)
		enqueue(uplink, (struct message){ { .kind = MESSAGE_LISTENER },
						  NULL,
						  fcntl(uplink->listener, F_DUPFD_CLOEXEC, 0) });
	if (uplink->spool >= 0)
		enqueue(uplink, (struct message){ { .kind = MESSAGE_SPOOL },
						  NULL,
						  fcntl(uplink->spool, F_DUPFD_CLOEXEC, 0) });
	enqueue(uplink, (struct message){
				{ .kind = MESSAGE_SETTINGS }, json_to_blob(uplink->settings), -1 });
}

static int start(struct uplink *uplink, const json_t *settings, struct error *error)
{
	pid_t pid =
		helper_start("serve", setting_text(settings, "run_as"), 0, &uplink->channel, error);

	uplink->restart_nanos = clock_nanos(CLOCK_MONOTONIC) + RESTART_NANOS;
	uplink->pid = pid < 0 ? 0 : pid;
	return pid < 0 ? -1 : 0;
}

static int stop(struct uplink *uplink, int64_t patience_nanos)
{
	int status;

	for (size_t index = 0; index < uplink->count; index++)
		count_lost(uplink, &uplink->queue[index].header);
	drop_first(uplink, uplink->count);
	close(uplink->channel);
	status = child_wait(uplink->pid, patience_nanos, -1);
	uplink->channel = -1;
	uplink->pid = 0;
	uplink->pulls = 0;
	uplink->first_sent = 0;
	return status;
}

/* The directory is spanbpf-net's, which reaches it through the descriptor alone. */
static int open_spool(const json_t *settings, struct error *error)
{
	const char *path = setting_text(settings, "state_directory");
	int state = directory_open(path, S_IRWXU, error), spool, tries = 0;
	struct account account;

	if (state < 0)
		return -1;
	mkdirat(state, "spool", S_IRWXU);
	spool = openat(state, "spool", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (spool < 0)
		error_format_errno(error, "make %s/spool", path);
	close(state);
	while (spool >= 0 && flock(spool, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
	       ++tries < LOCK_TRIES)
		usleep(LOCK_WAIT_MICROS);
	if (tries == LOCK_TRIES)
		error_format(error,
			     "another agent is using %s/spool; give this one its own --state-dir",
			     path);
	else if (spool < 0 ||
		 (account_find(&account, setting_text(settings, "run_as"), error) == 0 &&
		  directory_give(spool, account.uid, account.gid, error) == 0))
		return spool;
	close(spool);
	return -1;
}

static void replace(int *descriptor, int next)
{
	if (*descriptor >= 0 && *descriptor != next)
		close(*descriptor);
	*descriptor = next;
}

static int open_descriptors(const struct uplink *uplink, struct config *config, int *listener,
			    int *spool, struct error *error)
{
	const json_t *settings = config->settings, *listen = setting(settings, "listen");

	if (listen && uplink->listener >= 0 &&
	    setting_is_same(listen, setting(uplink->settings, "listen"), "address"))
		*listener = uplink->listener;
	else if (listen && (*listener = listener_open(setting_text(listen, "address"), error)) < 0)
		return config_blame(config, error, "listen.address");
	if (setting(settings, "push") && uplink->spool < 0 &&
	    (*spool = open_spool(settings, error)) < 0)
		return config_blame(config, error, "state_directory");
	return 0;
}

int uplink_configure(struct uplink *uplink, struct config *config, struct error *error)
{
	static const char *const fixed[] = { "run_as", "state_directory" };
	int listener = -1, spool = uplink->spool;

	for (size_t index = 0; uplink->settings && index < ARRAY_LENGTH(fixed); index++) {
		if (setting_is_same(uplink->settings, config->settings, fixed[index]))
			continue;
		error_format(error, "that cannot change while the agent runs; restart it");
		return config_blame(config, error, "%s", fixed[index]);
	}
	if (open_descriptors(uplink, config, &listener, &spool, error) ||
	    (!uplink->settings && start(uplink, config->settings, error))) {
		replace(&listener, uplink->listener);
		replace(&spool, uplink->spool);
		return -1;
	}
	if (listener >= 0 && listener != uplink->listener) {
		struct address address = listener_address(listener);

		log_line("listening on %s://%s",
			 setting(setting(config->settings, "listen"), "cert") ? "https" : "http",
			 address_spell(&address).text);
	}
	replace(&uplink->listener, listener);
	replace(&uplink->spool, spool);
	json_decref(uplink->settings);
	uplink->settings = json_incref(config->settings);
	send_settings(uplink);
	return 0;
}

void uplink_release(struct uplink *uplink)
{
	struct pollfd room = { .fd = uplink->channel, .events = POLLOUT };

	while (uplink->count && poll(&room, 1, PARTING_NANOS / NANOS_PER_MILLI) > 0 &&
	       room.revents == POLLOUT)
		flush(uplink);
	if (uplink->pid)
		stop(uplink, PARTING_NANOS);
	if (uplink->lost_windows)
		log_line(
			"warning: %lld windows were neither served nor pushed, as spanbpf-net was behind or down",
			(long long)uplink->lost_windows);
	replace(&uplink->listener, -1);
	replace(&uplink->spool, -1);
	json_decref(uplink->settings);
	free(uplink->queue);
}

struct pollfd uplink_pollfd(const struct uplink *uplink)
{
	return (struct pollfd){ .fd = uplink->channel,
				.events = uplink->count ? POLLIN | POLLOUT : POLLIN };
}

int64_t uplink_due(const struct uplink *uplink)
{
	int64_t due = uplink->pid ? INT64_MAX : uplink->restart_nanos;

	for (int pull = 0; pull < PULLS_MAX; pull++)
		if ((uplink->pulls >> pull & 1) && uplink->pull_ends[pull] < due)
			due = uplink->pull_ends[pull];
	return due;
}

/* All that root reads from the side of the network: which pull, and for how long. */
static bool receive(struct uplink *uplink, void (*cut)(void *context), void *context)
{
	struct message_header header;
	ssize_t bytes = recv(uplink->channel, &header, sizeof(header), MSG_DONTWAIT);
	int pull;

	if (bytes != sizeof(header))
		return bytes < 0 && errno == EAGAIN;
	pull = __builtin_ctz(header.pulls | 1U << PULLS_MAX);
	if (header.kind != MESSAGE_PULL || pull == PULLS_MAX || header.number <= 0 ||
	    header.number > PULL_NANOS_MAX)
		return false;
	uplink->pull_ends[pull] = clock_nanos(CLOCK_MONOTONIC) + header.number;
	cut(context);
	uplink->pulls |= 1U << pull;
	uplink->pull_losses[pull] = 0;
	return true;
}

void uplink_tend(struct uplink *uplink, void (*cut)(void *context), void *context)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	struct error error;

	if (!uplink->pid && now >= uplink->restart_nanos) {
		uplink->restarts++;
		if (start(uplink, uplink->settings, &error))
			log_line("warning: %s", error.message);
		send_settings(uplink);
	}
	if (uplink->pid && !receive(uplink, cut, context))
		log_line(
			"warning: spanbpf-net ended with status %#x, and its history with it; starting another",
			stop(uplink, 0));
	if (uplink->pulls && now >= uplink_due(uplink))
		cut(context);
	for (int pull = 0; pull < PULLS_MAX; pull++) {
		if (!(uplink->pulls >> pull & 1) || now < uplink->pull_ends[pull])
			continue;
		uplink->pulls &= ~(1U << pull);
		enqueue(uplink, (struct message){ { .kind = MESSAGE_PULL_DONE,
						    .pulls = 1U << pull,
						    .number = uplink->pull_losses[pull] },
						  NULL,
						  -1 });
	}
	flush(uplink);
}
