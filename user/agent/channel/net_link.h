/* SPDX-License-Identifier: MIT */
/*
 * The agent's end of the spanbpf-net that serves. Nothing here waits for it: what it is too slow
 * for is dropped and counted, and if it dies it is started again.
 */
#ifndef SPANBPF_AGENT_CHANNEL_NET_LINK_H
#define SPANBPF_AGENT_CHANNEL_NET_LINK_H

#include "agent/channel/channel.h"
#include "agent/config/config.h"

#include <poll.h>
#include <sys/types.h>

struct net_link {
	struct settings *settings;
	int listener, spool; /* -1 for none */
	pid_t pid;	     /* 0 while there is none */
	int channel;
	int64_t restart_nanos;
	struct message *queue;
	size_t count, capacity, first_sent, queued_bytes;
	int64_t lost_windows, lost_reports, restarts;
	uint32_t pulls; /* a bit for each that is under way */
	int64_t pull_ends[PULLS_MAX], pull_losses[PULLS_MAX];
};

void net_link_init(struct net_link *net_link);
/* Takes up new settings, whole; or fails and keeps the old. */
int net_link_configure(struct net_link *net_link, struct config *config, struct error *error);
/* Hands over what is queued, and waits a bounded time for it to finish. */
void net_link_release(struct net_link *net_link);

struct pollfd net_link_pollfd(const struct net_link *net_link);
/* When it next needs tending, on CLOCK_MONOTONIC. */
int64_t net_link_due(const struct net_link *net_link);
/*
 * Sends, receives and restarts. If a pull is to begin or end, `cut` is called first, to send the
 * slices up to now.
 */
void net_link_tend(struct net_link *net_link, void (*cut)(void *context), void *context);

/* It takes its own hold of the body. One that is NULL, for want of memory, counts as lost. */
void net_link_send(struct net_link *net_link, enum message_kind kind, const char *target,
		   struct blob *body);

#endif
