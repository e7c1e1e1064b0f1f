/* SPDX-License-Identifier: MIT */
/*
 * The state of the network process. Its main thread fills it from the channel, and requests read
 * it.
 */
#ifndef SPANBPF_NET_STORE_STORE_H
#define SPANBPF_NET_STORE_STORE_H

#include "agent/channel/status.h"
#include "net/client/reporter.h"
#include "net/history/history.h"
#include "net/metrics/series.h"
#include "net/push/batches.h"

enum refusal {
	REFUSAL_UNAUTHORIZED,
	REFUSAL_TOO_SLOW,
	REFUSAL_BUSY,
	REFUSALS
};

struct pull {
	bool is_running; /* as far as root knows */
	bool is_awaited;
	bool is_partial;
	const char *target; /* NULL for all targets */
	struct window_list slices;
};

struct store {
	int channel;
	struct pusher pusher;
	struct reporter reporter;
	struct history history;
	struct batches batches;	   /* only the main thread uses this */
	uint64_t windows_taken;	   /* only the main thread uses this */
	pthread_mutex_t rendering; /* allows one profile at a time, to bound the memory */

	pthread_mutex_t lock; /* guards the members below */
	pthread_cond_t pulled;
	struct settings *settings; /* empty until the first ones come */
	struct blob *status;	   /* a struct agent_status, or NULL until the first one comes */
	struct series series;
	struct pull pulls[PULLS_MAX];
	bool cancels_pulls;
	int64_t refusals[REFUSALS], failed_windows;
	struct error last_failure;
};

int store_start(struct store *store, int channel, struct error *error);
/* Tries briefly to send the uploads and reports that are left. */
void store_stop(struct store *store);

/* Handles any message but MESSAGE_LISTENER. It may take over the message's descriptor. */
void store_take(struct store *store, struct message *message);
/* Call it about once a second. */
void store_tend(struct store *store);

/* Returns the current settings, with a reference that the caller drops. */
struct settings *store_settings(struct store *store);
/* The caller holds the lock. */
const struct agent_status *store_status(const struct store *store);
void store_count_refusal(struct store *store, enum refusal refusal);
/* Runs a pull: waits for the next `nanos`, and returns the slices of that time. */
int store_pull(struct store *store, const char *target, int64_t nanos, struct window_list *slices,
	       struct error *error);
void store_cancel_pulls(struct store *store, bool cancels);

#endif
