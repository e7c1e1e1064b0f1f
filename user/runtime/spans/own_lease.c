/* SPDX-License-Identifier: MIT */
#include "runtime/spans/own_lease.h"

#include "runtime/calls/activation.h"
#include "runtime/calls/ending.h"
#include "runtime/calls/self_timing.h"
#include "runtime/spans/thread_pool.h"

static struct lease entry = { .deadline = UINT64_MAX };
static uint64_t last_serial;

/* The caller's open spans then count from now, and its rounds give the first cost of a span. */
static void wake_calling_thread(void)
{
	struct thread *thread = current_thread();
	uint64_t since = stopwatch();

	if (!thread)
		thread = spanbpf_thread_acquire();
	if (!thread || !begin_work(thread, (uintptr_t)&since))
		return;
	spanbpf_follow_switch(thread);
	/* No fast path has been interrupted here, so it may run again at once. */
	thread->slow_calls_due = 0;
	spanbpf_follow_switch(thread);
	end_work(thread);
	if (!thread->active || !thread_top[-1].node)
		return;
	spanbpf_time_self_now(thread);
	charge_overhead(thread_top - 1, since, stopwatch());
}

/* The stores are relaxed, since the doorbell publishes them. */
static bool start(struct own_lease *lease)
{
	struct runtime *runtime = &spanbpf_runtime;
	struct invitation *invitation = &runtime->invitations[LEASE_OWN];

	if (!notice_fork() || !spanbpf_process.may_take_slots)
		return false;
	if (last_serial < LOAD(runtime->table->last_serial))
		last_serial = LOAD(runtime->table->last_serial);
	*lease = (struct own_lease){ .table = runtime->table,
				     .serial = ++last_serial,
				     .process_id = spanbpf_process.identity.id,
				     .since_cycles = stopwatch(),
				     .pool = spanbpf_process.pool,
				     .is_pool_open = runtime->pools_are_open };
	STORE(entry.window_cycles, lease->since_cycles);
	STORE(entry.serial, lease->serial);
	STORE(runtime->own_lease, &entry);
	STORE(invitation->since_cycles, lease->since_cycles);
	STORE(invitation->serial, lease->serial);
	spanbpf_ring_own_doorbell();
	wake_calling_thread();
	return true;
}

static void stop(void)
{
	STORE(spanbpf_runtime.invitations[LEASE_OWN].serial, 0);
	spanbpf_ring_own_doorbell();
	spanbpf_catch_up();
}

const struct self_link spanbpf_own_link = { ARENA_VERSION, start, stop };
