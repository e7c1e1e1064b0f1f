/* SPDX-License-Identifier: MIT */
#include "agent/channel/net_link.h"

#include "agent/channel/net_process.h"
#include "agent/channel/state_folders.h"
#include "agent/settings/packing.h"
#include "agent/system/child.h"
#include "agent/system/listener.h"
#include "base/array.h"
#include "base/log.h"
#include "base/now.h"
#include "base/quantity.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CANNOT_CHANGE "that cannot change while the agent runs; restart it"
#define QUEUE_BYTES_MAX (16UL << 20)
#define QUEUE_MESSAGES_MAX 4096
#define RESTART_NANOS NANOS_PER_SECOND
#define PARTING_NANOS (10 * NANOS_PER_SECOND)

void net_link_init(struct net_link *net_link)
{
	*net_link = (struct net_link){ .listener = -1, .spool = -1, .history = -1, .channel = -1 };
}

static void count_lost(struct net_link *net_link, const struct message_header *header)
{
	net_link->lost_windows += header->kind == MESSAGE_WINDOW;
	net_link->lost_reports += header->kind == MESSAGE_REPORT;
	for (int pull = 0; header->kind == MESSAGE_SLICE && pull < PULLS_MAX; pull++)
		net_link->pull_losses[pull] += header->pulls >> pull & 1;
}

static void drop_first(struct net_link *net_link, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		net_link->queued_bytes -=
			net_link->queue[index].body ? net_link->queue[index].body->size : 0;
		message_release(&net_link->queue[index]);
	}
	net_link->count -= count;
	if (count)
		memmove(net_link->queue, net_link->queue + count,
			net_link->count * sizeof(*net_link->queue));
}

static void flush(struct net_link *net_link)
{
	size_t gone = 0;

	for (; gone < net_link->count && channel_send(net_link->channel, &net_link->queue[gone],
						      &net_link->first_sent, MSG_DONTWAIT) > 0;
	     gone++)
		net_link->first_sent = 0;
	drop_first(net_link, gone);
}

/* Takes over the message. */
static void enqueue(struct net_link *net_link, struct message message)
{
	struct error ignored;

	if (!net_link->pid ||
	    array_reserve(net_link->queue, net_link->capacity, net_link->count + 1, &ignored)) {
		count_lost(net_link, &message.header);
		message_release(&message);
		return;
	}
	net_link->queue[net_link->count++] = message;
	net_link->queued_bytes += message.body ? message.body->size : 0;
	flush(net_link);
}

void net_link_send(struct net_link *net_link, enum message_kind kind, const char *target,
		   struct blob *body)
{
	struct message message = { { .kind = kind, .pulls = net_link->pulls }, body, -1 };

	snprintf(message.header.target, TARGET_NAME_BYTES, "%s", target);
	if (!body || net_link->queued_bytes > QUEUE_BYTES_MAX ||
	    net_link->count > QUEUE_MESSAGES_MAX) {
		count_lost(net_link, &message.header);
		return;
	}
	blob_hold(body);
	enqueue(net_link, message);
}

void net_link_send_annotation(struct net_link *net_link, const char *target,
			      const struct annotation *annotation)
{
	struct annotation_message message = { annotation->start_unix_nanos, annotation->count,
					      annotation->kind, "" };
	struct error ignored;
	struct blob *body = blob_new(sizeof(message), &ignored);

	snprintf(message.text, sizeof(message.text), "%s", annotation->text);
	if (body)
		memcpy(body->bytes, &message, sizeof(message));
	net_link_send(net_link, MESSAGE_ANNOTATION, target, body);
	blob_drop(body);
}

static void send_descriptor(struct net_link *net_link, enum message_kind kind, int descriptor)
{
	if (descriptor >= 0)
		enqueue(net_link, (struct message){ { .kind = kind },
						    NULL,
						    fcntl(descriptor, F_DUPFD_CLOEXEC, 0) });
}

static void send_settings(struct net_link *net_link)
{
	struct error ignored;

	send_descriptor(net_link, MESSAGE_LISTENER, net_link->listener);
	send_descriptor(net_link, MESSAGE_SPOOL, net_link->spool);
	send_descriptor(net_link, MESSAGE_HISTORY, net_link->history);
	enqueue(net_link, (struct message){ { .kind = MESSAGE_SETTINGS },
					    settings_pack(net_link->settings, &ignored),
					    -1 });
}

static int start(struct net_link *net_link, const struct settings *settings, struct error *error)
{
	pid_t pid = net_process_start("serve", settings->run_as, 0, &net_link->channel, error);

	net_link->restart_nanos = clock_nanos(CLOCK_MONOTONIC) + RESTART_NANOS;
	net_link->pid = pid < 0 ? 0 : pid;
	return pid < 0 ? -1 : 0;
}

static int stop(struct net_link *net_link, int64_t patience_nanos)
{
	int status;

	for (size_t index = 0; index < net_link->count; index++)
		count_lost(net_link, &net_link->queue[index].header);
	drop_first(net_link, net_link->count);
	close(net_link->channel);
	status = child_wait(net_link->pid, patience_nanos, -1);
	net_link->channel = -1;
	net_link->pid = 0;
	net_link->pulls = 0;
	net_link->first_sent = 0;
	return status;
}

static void replace(int *descriptor, int next)
{
	if (*descriptor >= 0 && *descriptor != next)
		close(*descriptor);
	*descriptor = next;
}

static int open_descriptors(const struct net_link *net_link, struct config *config, int *listener,
			    int *spool, struct error *error)
{
	const struct settings *settings = config->settings;
	const struct listen_settings *listen = settings->listen;

	if (listen && net_link->settings && net_link->settings->listen &&
	    strcmp(listen->address, net_link->settings->listen->address) == 0)
		*listener = net_link->listener;
	else if (listen && (*listener = listener_open(listen->address, error)) < 0)
		return origins_blame(&config->origins, error, "listen.address");
	if (settings->push && net_link->spool < 0 &&
	    (*spool = state_open_spool(settings, error)) < 0)
		return origins_blame(&config->origins, error, "state_directory");
	return 0;
}

int net_link_configure(struct net_link *net_link, struct config *config, struct error *error)
{
	const struct settings *old = net_link->settings, *settings = config->settings;
	int listener = -1, spool = net_link->spool;

	if (old && old->no_bpf != settings->no_bpf)
		return origins_refuse(&config->origins, error, CANNOT_CHANGE, "no_bpf");
	if (old && strcmp(old->run_as, settings->run_as) != 0)
		return origins_refuse(&config->origins, error, CANNOT_CHANGE, "run_as");
	if (old && strcmp(old->state_directory, settings->state_directory) != 0)
		return origins_refuse(&config->origins, error, CANNOT_CHANGE, "state_directory");
	if (open_descriptors(net_link, config, &listener, &spool, error) ||
	    (!net_link->settings && start(net_link, config->settings, error))) {
		replace(&listener, net_link->listener);
		replace(&spool, net_link->spool);
		return -1;
	}
	if (listener >= 0 && listener != net_link->listener) {
		struct address address = listener_address(listener);

		log_line("listening on %s://%s",
			 settings->listen->credentials.cert ? "https" : "http",
			 address_spell(&address).text);
	}
	replace(&net_link->listener, listener);
	replace(&net_link->spool, spool);
	if (settings->listen && net_link->history < 0)
		net_link->history = state_open_history(settings);
	settings_drop(net_link->settings);
	net_link->settings = settings_hold(config->settings);
	send_settings(net_link);
	return 0;
}

void net_link_release(struct net_link *net_link)
{
	struct pollfd room = { .fd = net_link->channel, .events = POLLOUT };

	while (net_link->count && poll(&room, 1, PARTING_NANOS / NANOS_PER_MILLI) > 0 &&
	       room.revents == POLLOUT)
		flush(net_link);
	if (net_link->pid)
		stop(net_link, PARTING_NANOS);
	if (net_link->lost_windows)
		log_line(
			"warning: %lld windows were neither served nor pushed, as spanbpf-net was behind or down",
			(long long)net_link->lost_windows);
	replace(&net_link->listener, -1);
	replace(&net_link->spool, -1);
	replace(&net_link->history, -1);
	settings_drop(net_link->settings);
	free(net_link->queue);
}

struct pollfd net_link_pollfd(const struct net_link *net_link)
{
	return (struct pollfd){ .fd = net_link->channel,
				.events = net_link->count ? POLLIN | POLLOUT : POLLIN };
}

int64_t net_link_due(const struct net_link *net_link)
{
	int64_t due = net_link->pid ? INT64_MAX : net_link->restart_nanos;

	for (int pull = 0; pull < PULLS_MAX; pull++)
		if ((net_link->pulls >> pull & 1) && net_link->pull_ends[pull] < due)
			due = net_link->pull_ends[pull];
	return due;
}

/* Root reads only one fixed header from the serving process, which names a pull and its length. */
static bool receive(struct net_link *net_link, void (*cut)(void *context), void *context)
{
	struct message_header header;
	ssize_t bytes = recv(net_link->channel, &header, sizeof(header), MSG_DONTWAIT);
	int pull;

	if (bytes != sizeof(header))
		return bytes < 0 && errno == EAGAIN;
	pull = __builtin_ctz(header.pulls | 1U << PULLS_MAX);
	if (header.kind != MESSAGE_PULL || pull == PULLS_MAX || header.number <= 0 ||
	    header.number > PULL_NANOS_MAX)
		return false;
	net_link->pull_ends[pull] = clock_nanos(CLOCK_MONOTONIC) + header.number;
	cut(context);
	net_link->pulls |= 1U << pull;
	net_link->pull_losses[pull] = 0;
	return true;
}

void net_link_tend(struct net_link *net_link, void (*cut)(void *context), void *context)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	struct error error;

	if (!net_link->pid && now >= net_link->restart_nanos) {
		net_link->restarts++;
		if (start(net_link, net_link->settings, &error))
			log_line("warning: %s", error.message);
		send_settings(net_link);
	}
	if (net_link->pid && !receive(net_link, cut, context))
		log_line("warning: spanbpf-net ended with status %#x; starting another",
			 stop(net_link, 0));
	if (net_link->pulls && now >= net_link_due(net_link))
		cut(context);
	for (int pull = 0; pull < PULLS_MAX; pull++) {
		if (!(net_link->pulls >> pull & 1) || now < net_link->pull_ends[pull])
			continue;
		net_link->pulls &= ~(1U << pull);
		enqueue(net_link, (struct message){ { .kind = MESSAGE_PULL_DONE,
						      .pulls = 1U << pull,
						      .number = net_link->pull_losses[pull] },
						    NULL,
						    -1 });
	}
	flush(net_link);
}
