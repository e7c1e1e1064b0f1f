/* SPDX-License-Identifier: MIT */
#include "runtime/calls/terms.h"

#define BYTE_SET(index, value) ((uint64_t)(value) << 8 * (index))
#define WORD_OF_LEASES \
	(WORD_BYTE(WORD_BYTE_VERSION) | WORD_BYTE(WORD_BYTE_EVENTS) | WORD_BYTE(WORD_BYTE_SLOW))

/* Returns true if the invitation is new. */
static bool accept_as_guest(const struct lease *lease, struct invitation *invitation)
{
	uint64_t serial = LOAD(lease->guest_invitation.serial);
	uint32_t count = serial != LOAD(invitation->serial) ? LOAD(lease->guests_used) : 0;

	for (uint32_t guest = 0; serial && guest < count && guest < LEASE_GUESTS; guest++) {
		/* Acquire: the loader lists a guest after it has written the invitation. */
		if (__atomic_load_n(&lease->guests[guest], __ATOMIC_ACQUIRE) !=
		    spanbpf_process.identity.pid)
			continue;
		STORE(invitation->since_cycles, LOAD(lease->guest_invitation.since_cycles));
		STORE(invitation->passes_to_children,
		      LOAD(lease->guest_invitation.passes_to_children));
		STORE(invitation->serial, serial);
		return true;
	}
	return false;
}

void spanbpf_ring_own_doorbell(void)
{
	for (uint32_t gate = 0; gate < WORD_VERSIONS; gate++)
		STORE(spanbpf_process.identity.counting_gates[gate], 1);
	/* Release: pairs with the acquire in spanbpf_read_terms. */
	__atomic_fetch_or(&spanbpf_semaphores, BYTE_SET(WORD_BYTE_DOORBELL, 1), __ATOMIC_RELEASE);
}

/* A loader that is killed leaves its bit behind, so any process of the family takes it down. */
void spanbpf_answer_bell(void)
{
	uint64_t now = stopwatch();

	for (uint64_t left = LOAD(spanbpf_bell_page.bell); left; left &= left - 1) {
		uint32_t index = (uint32_t)__builtin_ctzll(left);
		const struct lease *lease = &spanbpf_runtime.table->leases[index % LEASES];
		struct invitation *invitation = &spanbpf_runtime.invitations[index % LEASES];

		if (index >= LEASE_OWN || !LOAD(lease->serial) || LOAD(lease->deadline) <= now)
			__atomic_fetch_and(&spanbpf_bell_page.bell, ~(left & -left),
					   __ATOMIC_RELAXED);
		else if (accept_as_guest(lease, invitation) ||
			 (!spanbpf_semaphores && LOAD(invitation->serial) == LOAD(lease->serial)))
			spanbpf_ring_own_doorbell();
	}
}

/* Returns a bit for each lease that the process is invited to, and that has not run out. */
static uint32_t live_leases(struct terms *terms, uint64_t now)
{
	const struct lease_table *table = spanbpf_runtime.table;
	uint32_t leases = 0;

	for (uint32_t index = 0; table && index < LEASES; index++) {
		const struct lease *lease = lease_at(1U << index);
		uint64_t serial, deadline;

		if ((spanbpf_semaphores & WORD_SEMAPHORE(PROBE_COUNT)) ||
		    LOAD(spanbpf_bell_page.bell))
			accept_as_guest(lease, &spanbpf_runtime.invitations[index]);
		serial = LOAD(spanbpf_runtime.invitations[index].serial);
		if (!serial)
			continue;
		/* Acquire: pairs with the release by which a loader ends a change. */
		if (!terms->changes)
			terms->changes = __atomic_load_n(&table->changes, __ATOMIC_ACQUIRE);
		deadline = LOAD(lease->deadline);
		if (serial != LOAD(lease->serial) || deadline <= now)
			continue;
		leases |= 1U << index;
		terms->valid_until = lower(terms->valid_until, deadline);
	}
	return leases;
}

static bool is_replaced(const struct lease *lease, uint32_t leases)
{
	for (; lease->series && leases; leases &= leases - 1)
		if (lease_at(leases)->series == lease->series &&
		    lease_at(leases)->serial > lease->serial)
			return true;
	return false;
}

static uint64_t least_but_zero(uint64_t first, uint64_t second)
{
	return lower(first - 1, second - 1) + 1;
}

static void add_lease(struct terms *terms, uint32_t bit, uint64_t serial, uint64_t since_cycles)
{
	const struct lease *lease = lease_at(bit);
	uint64_t window_cycles = LOAD(lease->window_cycles);
	uint32_t flags = LOAD(lease->flags);

	terms->flags_of_all = terms->leases ? terms->flags_of_all & flags : flags;
	terms->flags_of_any |= flags;
	terms->leases |= bit;
	if (serial > terms->newest_serial)
		terms->newest_serial = serial;
	if (window_cycles > terms->window_cycles)
		terms->window_cycles = window_cycles;
	terms->attach_cycles = least_but_zero(terms->attach_cycles, since_cycles);
	terms->long_call_cycles =
		least_but_zero(terms->long_call_cycles, LOAD(lease->long_call_cycles));
}

/* Returns a bit for each probe that any of the leases listens to. */
static uint32_t gather(struct terms *terms, const struct thread_arena *arena, uint64_t now)
{
	uint32_t live, all_probes = 0;

	*terms = (struct terms){ .valid_until = UINT64_MAX };
	live = live_leases(terms, now);
	for (uint32_t left = live; left; left &= left - 1) {
		const struct invitation *invitation =
			&spanbpf_runtime.invitations[__builtin_ctz(left)];
		uint32_t bit = left & -left, probes = LOAD(lease_at(bit)->probes);
		uint64_t serial = LOAD(invitation->serial);

		all_probes |= probes;
		if (!is_replaced(lease_at(bit), live))
			add_lease(terms, bit, serial, LOAD(invitation->since_cycles));
		if (!arena || !(arena->audience & bit) || serial > arena->newest_serial)
			continue;
		terms->readers |= bit;
		for (int probe = 0; probe < PROBE_KINDS; probe++)
			terms->listeners[probe] |= probes >> probe & 1 ? bit : 0;
	}
	return all_probes;
}

/* A new version makes every other thread's fast path fail, so each reads its terms again. */
static uint64_t with_new_version(uint64_t word)
{
	uint32_t count = __atomic_add_fetch(&spanbpf_runtime.last_version, 1, __ATOMIC_RELAXED);

	return (word & ~(WORD_BYTE(WORD_BYTE_VERSION) | WORD_BYTE(WORD_BYTE_DOORBELL))) |
	       BYTE_SET(WORD_BYTE_VERSION, 1 + count % (WORD_VERSIONS - 1));
}

static uint64_t word_for(uint64_t word, const struct terms *terms, uint32_t probes)
{
	if (!terms->leases)
		return word & ~WORD_OF_LEASES;
	if (!(word & WORD_BYTE(WORD_BYTE_VERSION)))
		word = with_new_version(word);
	return (word & ~(WORD_BYTE(WORD_BYTE_EVENTS) | WORD_BYTE(WORD_BYTE_SLOW))) |
	       BYTE_SET(WORD_BYTE_EVENTS, probes >> PROBE_LEAVE & 1) |
	       BYTE_SET(WORD_BYTE_SLOW, probes >> PROBE_SLOW & 1);
}

/*
 * The doorbell is cleared before the leases are read, and the word is set only if it has not
 * changed since. So no thread can turn spans off on the strength of what it read before a ring.
 */
void spanbpf_read_terms(struct terms *terms, const struct thread_arena *arena, uint64_t now)
{
	for (;;) {
		/* Acquire: the loader rings after it has written the invitation. */
		uint64_t word = __atomic_load_n(&spanbpf_semaphores, __ATOMIC_ACQUIRE);
		bool has_rung = word & WORD_BYTE(WORD_BYTE_DOORBELL);
		uint64_t wanted = has_rung ? with_new_version(word)
					   : word_for(word, terms, gather(terms, arena, now));

		if (wanted != word &&
		    !__atomic_compare_exchange_n(&spanbpf_semaphores, &word, wanted, false,
						 __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
			continue;
		terms->word = wanted;
		if (!has_rung)
			return;
	}
}

/* Each probe is a function that ignores its arguments, so all can be called alike. */
static __attribute__((no_sanitize("undefined"))) void
call_probe(uintptr_t address, const struct probe_arguments *arguments)
{
	((void (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t))address)(
		arguments->first, arguments->second, arguments->third, arguments->fourth,
		arguments->fifth);
}

/* In a family that has no stubs, the loaders are on the USDT probes too. */
void spanbpf_fire(enum probe probe, uint32_t leases, struct probe_arguments arguments)
{
	const uintptr_t usdt_probes[PROBE_KINDS] = { (uintptr_t)spanbpf_probe_count,
						     (uintptr_t)spanbpf_probe_enter,
						     (uintptr_t)spanbpf_probe_leave,
						     (uintptr_t)spanbpf_probe_slow };
	uintptr_t stubs = (uintptr_t)spanbpf_runtime.stubs;

	if ((spanbpf_semaphores & WORD_SEMAPHORE(probe)) || (leases && !stubs))
		call_probe(usdt_probes[probe], &arguments);
	for (; stubs && leases; leases &= leases - 1)
		call_probe(stubs + STUB_OFFSET(__builtin_ctz(leases), probe), &arguments);
}
