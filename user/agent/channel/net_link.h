/* SPDX-License-Identifier: MIT */
/*
 * Root's link to the network process that serves. Root never waits for that process. Messages that
 * do not fit in the queue are dropped and counted, and a process that dies is started again.
 */
#ifndef SPANBPF_AGENT_CHANNEL_NET_LINK_H
#define SPANBPF_AGENT_CHANNEL_NET_LINK_H

#include "agent/channel/channel.h"
#include "agent/config/config.h"
#include "profile/annotations.h"

#include <poll.h>
#include <sys/types.h>

struct net_link {
	struct settings *settings;
	int listener, spool, history; /* -1 for none */
	pid_t pid;		      /* 0 while there is none */
	int channel;
	int64_t restart_nanos;
	struct message *queue;
	size_t count, capacity, first_sent, queued_bytes;
	int64_t lost_windows, lost_reports, restarts;
	uint32_t pulls; /* a bit for each pull that is running */
	int64_t pull_ends[PULLS_MAX], pull_losses[PULLS_MAX];
};

void net_link_init(struct net_link *net_link);
/* Applies all of the new settings, or fails and keeps the old ones. */
int net_link_configure(struct net_link *net_link, struct config *config, struct error *error);
/* Sends what is queued, and waits a bounded time for the network process to end. */
void net_link_release(struct net_link *net_link);

struct pollfd net_link_pollfd(const struct net_link *net_link);
/* Returns when net_link_tend is next needed, on CLOCK_MONOTONIC. */
int64_t net_link_due(const struct net_link *net_link);
/*
 * Sends, receives and restarts. If a pull is to begin or end, `cut` is called first, to send the
 * slices up to now.
 */
void net_link_tend(struct net_link *net_link, void (*cut)(void *context), void *context);

/* Adds its own reference to the body. A NULL body, from a lack of memory, counts as a loss. */
void net_link_send(struct net_link *net_link, enum message_kind kind, const char *target,
		   struct blob *body);

/* Sends the kind, start, count and text of an annotation. */
void net_link_send_annotation(struct net_link *net_link, const char *target,
			      const struct annotation *annotation);

#endif
