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

struct hub {
	int channel;
	struct pusher pusher;
	struct reporter reporter;
	struct batches batches;	   /* the main thread's alone */
	uint64_t windows_taken;	   /* likewise */
	pthread_mutex_t rendering; /* one profile at a time, for the memory that it takes */

	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t pulled;
	json_t *settings, *status;
	struct archive archive;
	struct series series;
	struct pull pulls[PULLS_MAX];
	bool cancels_pulls;
	int64_t refusals[REFUSALS], failed_windows;
	struct error last_failure;
};

int hub_start(struct hub *hub, int channel, struct error *error);
/* Sends what it can of what is left. */
void hub_stop(struct hub *hub);

/* Any but MESSAGE_LISTENER. It may take the descriptor. */
void hub_take(struct hub *hub, struct message *message);
/* Call it about once a second. */
void hub_tend(struct hub *hub);

/* The caller releases it. */
json_t *hub_settings(struct hub *hub);
void hub_count_refusal(struct hub *hub, enum refusal refusal);
/* Waits for the slices of the time to come. */
int hub_pull(struct hub *hub, const char *target, int64_t nanos, struct window_list *slices,
	     struct error *error);
void hub_cancel_pulls(struct hub *hub, bool cancels);

/*
 * All of /metrics, in health.c. The paths' series of the same moment are returned, to be read after
 * the rest. NULL on failure.
 */
struct series_text *hub_write_metrics(FILE *out, struct hub *hub, struct error *error);

#endif
