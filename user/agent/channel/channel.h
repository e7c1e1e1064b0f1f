/* SPDX-License-Identifier: MIT */
/*
 * Messages between the root process and the network process, spanbpf-net, over a stream socket.
 * Both programs are of the same build.
 *
 * A pull is an HTTP request for the next few seconds. When a pull begins or ends, root cuts the
 * current window there, and sends each part as a slice. Up to PULLS_MAX pulls run at once.
 */
#ifndef SPANBPF_AGENT_CHANNEL_CHANNEL_H
#define SPANBPF_AGENT_CHANNEL_CHANNEL_H

#include "base/blob.h"

#include <stdint.h>

#define CHANNEL_DESCRIPTOR 3 /* in spanbpf-net */
#define TARGET_NAME_BYTES 64
#define PULLS_MAX 8
#define PULL_NANOS_MAX 600000000000LL

enum message_kind {
	/* From root to the network process: */
	MESSAGE_SETTINGS,   /* the result of settings_pack */
	MESSAGE_LISTENER,   /* the listening socket, for the settings that follow */
	MESSAGE_SPOOL,	    /* the spool's directory */
	MESSAGE_HISTORY,    /* the history's directory */
	MESSAGE_ANNOTATION, /* a struct annotation_message */
	MESSAGE_STATUS,	    /* a struct agent_status */
	MESSAGE_WINDOW,	    /* a packed window */
	MESSAGE_SLICE,	    /* a packed slice, for the pulls in `pulls` */
	MESSAGE_PULL_DONE,  /* `number` is how many of the pull's slices were lost */
	MESSAGE_REPORT,	    /* JSON for the webhook */
	/* From the network process to root: */
	MESSAGE_PULL, /* asks for the next `number` nanoseconds; no body */
	/* The result of a check or a fetch: empty, or the key at fault, a newline and the error. */
	MESSAGE_VERDICT,
};

struct message_header {
	uint32_t kind;
	uint32_t pulls; /* a bit for each pull that the message is about */
	int64_t number;
	uint64_t size; /* of the body */
	char target[TARGET_NAME_BYTES];
};

/* Something that happened to a target, for the timeline. */
struct annotation_message {
	int64_t unix_nanos, count;
	uint32_t kind; /* enum annotation_kind */
	char text[500];
};

struct message {
	struct message_header header;
	struct blob *body; /* may be NULL */
	int descriptor;	   /* -1 for none */
};

/* Sends from byte `*sent` on. Returns 1 when all is sent, 0 if the socket is full, or -1. */
int channel_send(int channel, const struct message *message, size_t *sent, int flags);
/* Waits for a whole message. Returns false at the end of the stream, or on any failure. */
bool channel_receive(int channel, struct message *message, size_t size_max);
void message_release(struct message *message);

#endif
