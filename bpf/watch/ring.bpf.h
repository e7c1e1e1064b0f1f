/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The ring of events. The loader empties it every so often, and is woken after each eighth. */
#ifndef RING_BPF_H
#define RING_BPF_H

#include "charge.bpf.h"

#include <spanbpf/events.h>

__weak struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, EVENT_RING_BYTES);
} ring SEC(".maps");

#define RING_WAKE_BYTES (EVENT_RING_BYTES / 8)

/* Asking the ring how full it is would cost a call, and a racy count is close enough. */
static __always_inline uint64_t ring_wake_flag(uint64_t bytes)
{
	uint64_t sent = globals.ring_bytes + bytes;

	globals.ring_bytes = sent;
	return sent % RING_WAKE_BYTES < bytes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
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
	return (struct event){
		kind, thread->key.pid, tid_of(task), thread->syscall, thread->key.address, start,
		end
	};
}

#endif
