/* SPDX-License-Identifier: MIT */
/*
 * A thread asks here before it stores a name that is new to its arena. The hashes that have been
 * let in form a tree that branches on their bits. When a limit is reached and the tree is old, it
 * is emptied, so names that have gone out of use no longer count. Names that are still in use keep
 * their nodes. A thread that races with the emptying can only miscount, since every index is valid.
 */
#include "runtime/memory/admission.h"

#include "runtime/memory/room.h"
#include "runtime/state/compiler.h"
#include "runtime/state/process.h"

/* Returns the entry for a hash. A new one is added only if `may_add`; otherwise returns NULL. */
static struct admitted *find(uint64_t hash, bool may_add)
{
	struct admissions *all = &spanbpf_process.admissions;
	struct admitted *entry = all->entries;
	uint32_t added = 0;

	for (uint64_t bits = hash; bits; bits >>= 1) {
		uint16_t *link = &entry->branches[bits & 1];
		/* Acquire: pairs with the exchange below, which publishes an entry. */
		uint16_t index = __atomic_load_n(link, __ATOMIC_ACQUIRE);

		if (!index && may_add && !added) {
			added = __atomic_add_fetch(&all->used, 1, __ATOMIC_RELAXED);
			if (added >= sizeof(all->entries) / sizeof(*all->entries))
				return NULL;
			all->entries[added] = (struct admitted){ .hash = hash };
		}
		if (!index &&
		    (!added || __atomic_compare_exchange_n(link, &index, (uint16_t)added, false,
							   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)))
			return added ? &all->entries[added] : NULL;
		entry = &all->entries[index];
		if (entry->hash == hash)
			return entry;
	}
	return NULL;
}

/* Starts afresh for a new lease, or at a limit if what is there is old. Returns true if it did. */
static bool forget(const struct thread *thread, bool is_at_limit)
{
	struct admissions *all = &spanbpf_process.admissions;
	uint64_t since = LOAD(all->since_cycles), now = stopwatch();

	if ((since && LOAD(all->newest_serial) >= thread->terms.newest_serial &&
	     !(is_at_limit && spanbpf_is_old(thread, since, 0, now))) ||
	    !__atomic_compare_exchange_n(&all->since_cycles, &since, now, false, __ATOMIC_RELAXED,
					 __ATOMIC_RELAXED))
		return false;
	STORE(all->newest_serial, thread->terms.newest_serial);
	STORE(all->entries[0].branches[0], 0);
	STORE(all->entries[0].branches[1], 0);
	STORE(all->used, 0);
	STORE(all->names, 0);
	STORE(all->labels, 0);
	return true;
}

static bool take_one(uint32_t *count, uint32_t limit)
{
	return LOAD(*count) < limit && __atomic_fetch_add(count, 1, __ATOMIC_RELAXED) < limit;
}

/* Counts a new hash against `count`. Threads that add the same one at once use it up sooner. */
static struct admitted *add(uint64_t hash, uint32_t *count)
{
	struct admitted *entry = find(hash, false);

	return entry || !take_one(count, ARENA_DYNAMIC_NAMES >> spanbpf_runtime.shrink)
		       ? entry
		       : find(hash, true);
}

bool spanbpf_admit_name(const struct thread *thread, uint64_t hash)
{
	uint32_t *names = &spanbpf_process.admissions.names;

	forget(thread, false);
	return add(hash, names) || (forget(thread, true) && add(hash, names));
}

static bool add_label(uint64_t key_hash, uint64_t hash)
{
	uint32_t *labels = &spanbpf_process.admissions.labels;
	struct admitted *key;

	if (find(hash, false))
		return true;
	key = add(key_hash, labels);
	return key && take_one(&key->values, LABEL_VALUES_MAX) && add(hash, labels);
}

bool spanbpf_admit_label(const struct thread *thread, uint64_t key_hash, uint64_t hash)
{
	forget(thread, false);
	return add_label(key_hash, hash) || (forget(thread, true) && add_label(key_hash, hash));
}
