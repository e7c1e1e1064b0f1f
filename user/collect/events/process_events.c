/* SPDX-License-Identifier: MIT */
#include "collect/events/process_events.h"

#include <stddef.h>

void process_events_free(struct process_events *events)
{
	if (events)
		events->type->free(events);
}

void process_events_follow(struct process_events *events, pid_t pid, uint32_t set_id)
{
	struct process_record record = process_events_record_of(events, pid);

	if (record.set_id != set_id)
		record = (struct process_record){ .set_id = set_id };
	record.is_kept = true;
	events->type->set(events, pid, &record, true);
}

void process_events_cover(struct process_events *events, pid_t pid, uint32_t cover, bool is_kept)
{
	struct process_record record = process_events_record_of(events, pid);

	record.cover = cover;
	record.is_kept = is_kept;
	events->type->set(events, pid, &record, false);
}

struct process_record process_events_unfollow(struct process_events *events, pid_t pid)
{
	struct process_record record = process_events_record_of(events, pid);

	events->type->set(events, pid, NULL, false);
	return record;
}
