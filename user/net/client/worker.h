/* SPDX-License-Identifier: MIT */
/* A thread that sends, and waits longer after each failure. */
#ifndef SPANBPF_NET_CLIENT_WORKER_H
#define SPANBPF_NET_CLIENT_WORKER_H

#include "net/client/client.h"

#include <pthread.h>

struct worker {
	pthread_t thread;
	pthread_mutex_t lock; /* over all but the client, and over its owner's state */
	pthread_cond_t changed;
	struct client client;
	struct settings *settings;
	const struct client_settings *server; /* NULL if nothing is to be sent */
	int64_t backoff_nanos, next_try_nanos;
	bool is_parting; /* it goes on only while all is well, and not for long */
	bool (*has_work)(void *owner);
	/* Called with the lock, which worker_send lets go of. True if it must be tried again. */
	bool (*work)(void *owner);
	void *owner;
};

/* Set the last three members first. */
int worker_start(struct worker *worker, struct error *error);
void worker_stop(struct worker *worker);
/* Also ends any wait. */
void worker_configure(struct worker *worker, struct settings *settings,
		      const struct client_settings *server);
int worker_send(struct worker *worker, struct exchange *exchange, struct error *error);

/* On CLOCK_MONOTONIC. */
void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t nanos);

#endif
