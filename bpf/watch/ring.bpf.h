/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The ring of events. The loader empties it every so often, and is woken only if it fills. */
#ifndef RING_BPF_H
#define RING_BPF_H

#include "place.bpf.h"

#include <spanbpf/events.h>

__weak struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, EVENT_RING_BYTES);
} ring SEC(".maps");

#define RING_WAKE_BYTES (EVENT_RING_BYTES / 8)

/* Wakes it once, with the event that crosses the mark; again if it still has not come. */
static __always_inline uint64_t ring_wake_flag(uint64_t bytes)
{
	uint64_t waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	return waiting % RING_WAKE_BYTES + bytes + 8 >= RING_WAKE_BYTES ? BPF_RB_FORCE_WAKEUP
									: BPF_RB_NO_WAKEUP;
}

static __always_inline void ring_send(void *event, uint64_t bytes)
{
	if (bpf_ringbuf_output(&ring, event, bytes, ring_wake_flag(bytes)))
		lose_event();
}

static __always_inline struct event event_of(enum event_kind kind, const struct task_struct *task,
					     const struct watched_thread *thread, uint64_t start,
					     uint64_t end)
{
	return (struct event){ kind,  task->tgid, task->pid, thread->syscall, thread->place.address,
			       start, end };
}

#endif
