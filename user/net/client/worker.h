/* SPDX-License-Identifier: MIT */
/* A worker is a thread that sends requests, and waits longer after each failure. */
#ifndef SPANBPF_NET_CLIENT_WORKER_H
#define SPANBPF_NET_CLIENT_WORKER_H

#include "net/client/client.h"

#include <pthread.h>

struct worker {
	pthread_t thread;
	pthread_mutex_t lock; /* guards all but `client`, and also the owner's state */
	pthread_cond_t changed;
	struct client client;
	struct settings *settings;
	const struct client_settings *server; /* NULL if nothing is to be sent */
	int64_t backoff_nanos, next_try_nanos;
	/*
	 * Set while the agent stops. The worker then gives up at the first failure, or after 2 s.
	 */
	bool is_parting;
	bool (*has_work)(void *owner);
	/* Runs with the lock held, except inside worker_send. Returns true to be tried again. */
	bool (*work)(void *owner);
	void *owner;
};

/* Set the last three members first. */
int worker_start(struct worker *worker, struct error *error);
void worker_stop(struct worker *worker);
/* Also ends the current back-off. */
void worker_configure(struct worker *worker, struct settings *settings,
		      const struct client_settings *server);
int worker_send(struct worker *worker, struct exchange *exchange, struct error *error);

/* Waits for the condition, or until that time on CLOCK_MONOTONIC. */
void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t nanos);

#endif
