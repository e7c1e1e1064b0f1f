/* SPDX-License-Identifier: MIT */
/* Sends the spool to Pyroscope, and accounts for every window that was meant for it. */
#ifndef SPANBPF_NET_PUSH_PUSHER_H
#define SPANBPF_NET_PUSH_PUSHER_H

#include "net/client/worker.h"
#include "net/push/spool.h"

enum outcome {
	OUTCOME_SENT,
	OUTCOME_EMPTY, /* it had no span, and Pyroscope takes no such profile */
	/* The rest are losses. */
	OUTCOME_SPOOL_FULL,
	OUTCOME_EXPIRED,
	OUTCOME_REFUSED,
	OUTCOME_DAMAGED,
	OUTCOME_UNWRITTEN,
	OUTCOMES
};

extern const char *const outcome_names[OUTCOMES];

struct push_counts {
	int64_t windows[OUTCOMES];
	int64_t pending_windows, spool_bytes, failures, dropped_labels;
};

struct pusher {
	struct worker worker;
	struct spool spool;
	struct push_counts counts;
	bool is_sending, is_failing;
	int64_t accepted_parts;
	struct error last_warning, last_loss;
};

int pusher_start(struct pusher *pusher, struct error *error);
void pusher_stop(struct pusher *pusher);
/* Takes over the descriptor. */
void pusher_use_spool(struct pusher *pusher, int directory);

/* Counts a window as pending. Later it either goes into an upload or is passed to pusher_settle. */
void pusher_expect(struct pusher *pusher);
void pusher_add(struct pusher *pusher, struct upload upload, const struct blob *header,
		const struct blob *parts, size_t dropped_labels);
/* `why` may be NULL. */
void pusher_settle(struct pusher *pusher, enum outcome outcome, int64_t windows,
		   const struct error *why);

struct push_counts pusher_counts(struct pusher *pusher);

#endif
