/* SPDX-License-Identifier: MIT */
/* What spanbpf-net knows. Its main thread fills it from the channel, and requests read it. */
#ifndef SPANBPF_NET_STORE_STORE_H
#define SPANBPF_NET_STORE_STORE_H

#include "net/client/reporter.h"
#include "net/metrics/series.h"
#include "net/push/batches.h"
#include "net/store/history.h"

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
	const char *target; /* NULL for all */
	struct window_list slices;
};

struct store {
	int channel;
	struct pusher pusher;
	struct reporter reporter;
	struct batches batches;	   /* the main thread's alone */
	uint64_t windows_taken;	   /* likewise */
	pthread_mutex_t rendering; /* one profile at a time, for the memory that it takes */

	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t pulled;
	struct settings *settings; /* empty until the first ones come */
	struct blob *status;	   /* a struct agent_status, or NULL until the first one comes */
	struct history history;
	struct series series;
	struct pull pulls[PULLS_MAX];
	bool cancels_pulls;
	int64_t refusals[REFUSALS], failed_windows;
	struct error last_failure;
};

int store_start(struct store *store, int channel, struct error *error);
/* Sends what it can of what is left. */
void store_stop(struct store *store);

/* Any but MESSAGE_LISTENER. It may take the descriptor. */
void store_take(struct store *store, struct message *message);
/* Call it about once a second. */
void store_tend(struct store *store);

/* The caller releases it. */
struct settings *store_settings(struct store *store);
void store_count_refusal(struct store *store, enum refusal refusal);
/* Waits for the slices of the time to come. */
int store_pull(struct store *store, const char *target, int64_t nanos, struct window_list *slices,
	       struct error *error);
void store_cancel_pulls(struct store *store, bool cancels);

#endif
