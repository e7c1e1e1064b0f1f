/* SPDX-License-Identifier: MIT */
/* Events of any size that wait their turn. */
#ifndef SPANBPF_COLLECT_EVENTS_EVENT_QUEUE_H
#define SPANBPF_COLLECT_EVENTS_EVENT_QUEUE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#include <spanbpf/events.h>

/* Start with all zeros, and free `words`. */
struct event_queue {
	uint64_t *words; /* each event follows its length in words */
	size_t count, capacity, taken;
};

/* Returns room for one more event, or NULL. This ends the life of the events already taken. */
void *event_queue_add(struct event_queue *queue, size_t bytes, struct error *error);
/* Returns NULL if none waits. `bytes` may be NULL. */
struct event *event_queue_next(struct event_queue *queue, size_t *bytes);

#endif
