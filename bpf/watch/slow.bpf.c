/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* --slow: copies a slow call and the calls inside it into the ring, after that thread's events. */
#include "../probe.bpf.h"
#include "ring.bpf.h"

/* The ring reserves only constant sizes, so there are a few. Returns false if the call is lost. */
static __always_inline int send(const struct pt_regs *registers, uint64_t count, uint64_t room)
{
	uint64_t bytes = sizeof(struct slow_event) + room * sizeof(struct trail_call);
	uint64_t flag = ring_wake_flag(bytes), id = current_ids();
	struct slow_event *slow = bpf_ringbuf_reserve(&ring, bytes, 0);

	/* Tested once: Linux 6.1 forgets that it is not null, and sees a leak. */
	if (!slow)
		return 0;
	/* Makes the verifier see the bound on the very value that gives the size. */
	__asm__ __volatile__("" : "+r"(count));
	if (count > room ||
	    bpf_probe_read_user(slow->inside, count * sizeof(struct trail_call),
				(void *)PT_REGS_PARM2(registers)) ||
	    bpf_probe_read_user(&slow->report, sizeof(slow->report),
				(void *)PT_REGS_PARM1(registers))) {
		bpf_ringbuf_discard(slow, flag);
		return 0;
	}
	slow->event = (struct event){ .kind = EVENT_SLOW_CALL,
				      .pid = current_owner(),
				      .tid = (uint32_t)id };
	slow->count = (uint32_t)count;
	slow->own_pid = id >> 32;
	bpf_ringbuf_submit(slow, flag);
	return 1;
}

PROBE_PROGRAMS(on_slow)
{
	uint64_t count = PT_REGS_PARM3(registers);

	if (!(count <= TRAIL_CALLS / 64	 ? send(registers, count, TRAIL_CALLS / 64)
	      : count <= TRAIL_CALLS / 8 ? send(registers, count, TRAIL_CALLS / 8)
					 : send(registers, count, TRAIL_CALLS)))
		__sync_fetch_and_add(&globals.lost_slow_calls, 1);
	return 0;
}
