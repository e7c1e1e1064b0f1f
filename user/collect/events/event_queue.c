/* SPDX-License-Identifier: MIT */
#include "collect/events/event_queue.h"

#include "base/array.h"

void *event_queue_add(struct event_queue *queue, size_t bytes, struct error *error)
{
	size_t words = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);

	if (queue->taken == queue->count)
		queue->taken = queue->count = 0;
	if (array_reserve(queue->words, queue->capacity, queue->count + 1 + words, error))
		return NULL;
	queue->words[queue->count] = words;
	queue->count += 1 + words;
	return &queue->words[queue->count - words];
}

struct event *event_queue_next(struct event_queue *queue, size_t *bytes)
{
	uint64_t *next;

	if (queue->taken == queue->count)
		return NULL;
	next = &queue->words[queue->taken];
	queue->taken += 1 + next[0];
	if (bytes)
		*bytes = next[0] * sizeof(uint64_t);
	return (struct event *)(next + 1);
}
