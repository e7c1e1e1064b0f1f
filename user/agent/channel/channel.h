/* SPDX-License-Identifier: MIT */
/* Messages between spanbpf and spanbpf-net, over a stream socket. Both are of one build. */
#ifndef SPANBPF_AGENT_CHANNEL_CHANNEL_H
#define SPANBPF_AGENT_CHANNEL_CHANNEL_H

#include "base/blob.h"

#include <stdint.h>

#define CHANNEL_DESCRIPTOR 3 /* in spanbpf-net */
#define TARGET_NAME_BYTES 64
#define PULLS_MAX 8
#define PULL_NANOS_MAX 600000000000LL

enum message_kind {
	/* To spanbpf-net: */
	MESSAGE_SETTINGS,  /* JSON */
	MESSAGE_LISTENER,  /* a descriptor, for the settings that follow */
	MESSAGE_SPOOL,	   /* likewise */
	MESSAGE_STATUS,	   /* JSON */
	MESSAGE_WINDOW,	   /* packed */
	MESSAGE_SLICE,	   /* a part of a window, packed, for the pulls */
	MESSAGE_PULL_DONE, /* `number` is how many of their slices were lost */
	MESSAGE_REPORT,	   /* JSON for the webhook */
	/* From it: */
	MESSAGE_PULL,	 /* wants the next `number` nanoseconds; it has no body */
	MESSAGE_VERDICT, /* nothing if all is well; else the setting at fault, a newline and the
			    error */
};

struct message_header {
	uint32_t kind;
	uint32_t pulls; /* a bit for each */
	int64_t number;
	uint64_t size; /* of the body */
	char target[TARGET_NAME_BYTES];
};

struct message {
	struct message_header header;
	struct blob *body; /* may be NULL */
	int descriptor;	   /* -1 for none */
};

/* Sends on from byte `*sent`. 1 if it is all gone, 0 if the socket would block, or -1. */
int channel_send(int channel, const struct message *message, size_t *sent, int flags);
/* Waits for a whole message with a body of at most that size. False at the end, or on failure. */
bool channel_receive(int channel, struct message *message, size_t size_max);
void message_release(struct message *message);

#endif
