/* SPDX-License-Identifier: MIT */
/*
 * The agent's end of the spanbpf-net that serves. Nothing here waits for it: what it is too slow
 * for is dropped and counted, and if it dies it is started again.
 */
#ifndef SPANBPF_AGENT_CHANNEL_NET_LINK_H
#define SPANBPF_AGENT_CHANNEL_NET_LINK_H

#include "agent/channel/channel.h"
#include "agent/settings/config.h"

#include <poll.h>
#include <sys/types.h>

struct uplink {
	json_t *settings;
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

void uplink_init(struct uplink *uplink);
/* Takes up new settings, whole; or fails and keeps the old. */
int uplink_configure(struct uplink *uplink, struct config *config, struct error *error);
/* Hands over what is queued, and waits a bounded time for it to finish. */
void uplink_release(struct uplink *uplink);

struct pollfd uplink_pollfd(const struct uplink *uplink);
/* When it next needs tending, on CLOCK_MONOTONIC. */
int64_t uplink_due(const struct uplink *uplink);
/*
 * Sends, receives and restarts. If a pull is to begin or end, `cut` is called first, to send the
 * slices up to now.
 */
void uplink_tend(struct uplink *uplink, void (*cut)(void *context), void *context);

/* It takes its own hold of the body. One that is NULL, for want of memory, counts as lost. */
void uplink_send(struct uplink *uplink, enum message_kind kind, const char *target,
		 struct blob *body);

#endif
