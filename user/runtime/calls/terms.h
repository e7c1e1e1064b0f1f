/* SPDX-License-Identifier: MIT */
/* Reads the leases that apply to the process, and fires the probes that they listen to. */
#ifndef SPANBPF_RUNTIME_CALLS_TERMS_H
#define SPANBPF_RUNTIME_CALLS_TERMS_H

#include "runtime/state/compiler.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* Returns the lease of the lowest bit. */
ALWAYS_INLINE const struct lease *lease_at(uint32_t leases)
{
	uint32_t index = (uint32_t)__builtin_ctz(leases);

	return index == LEASE_OWN && spanbpf_runtime.own_lease
		       ? spanbpf_runtime.own_lease
		       : &spanbpf_runtime.table->leases[index];
}

/* Makes every thread of the process read its terms again. */
void spanbpf_ring_own_doorbell(void);
/* Takes up the invitations of the loaders that are ringing the family's bell. */
void spanbpf_answer_bell(void);
/* Fills the terms, and sets the word to match. `arena` is the thread's, or NULL. */
void spanbpf_read_terms(struct terms *terms, const struct thread_arena *arena, uint64_t now);

/* Returns true if it had to read the thread's terms again. */
ALWAYS_INLINE bool refresh_terms(struct thread *thread, uint64_t now)
{
	struct terms *terms = &thread->terms;

	if (likely(terms->word == spanbpf_semaphores && now < terms->valid_until &&
		   (!terms->leases || terms->changes == LOAD(spanbpf_runtime.table->changes))))
		return false;
	stop_fast_path(thread);
	spanbpf_read_terms(terms, thread->active ? &thread->arena : NULL, now);
	return true;
}

ALWAYS_INLINE bool terms_match_arena(const struct terms *terms, const struct thread_arena *arena)
{
	return terms->leases == arena->audience && terms->newest_serial == arena->newest_serial;
}

ALWAYS_INLINE bool probe_is_on(const struct thread *thread, enum probe probe)
{
	return thread->terms.listeners[probe] || (spanbpf_semaphores & WORD_SEMAPHORE(probe));
}

/* The arguments of any probe. spanbpf/probes.h lists them. */
struct probe_arguments {
	uint64_t first, second, third, fourth, fifth;
};

/* Fires the USDT probe if a tracer is on it, and the stubs of those leases. */
void spanbpf_fire(enum probe probe, uint32_t leases, struct probe_arguments arguments);

#endif
