/* SPDX-License-Identifier: MIT */
/*
 * Opening all of the memory at the start spares the program any later system call, for which a
 * seccomp filter could kill it. But mlockall would then make all of it resident, unless a guard
 * page stops that. On a kernel with no guard pages, the pools open as they fill.
 */
#include "runtime/memory/reserved.h"

#include "runtime/state/process.h"

#include <errno.h>
#include <sys/mman.h>

#define ADVICE_GUARD_INSTALL 102 /* Linux 6.13; for shared memory, 6.15 */

/* The kernel locks a mapping from its start, and gives up on it at the first page that faults. */
bool spanbpf_open_whole(char *memory, uint64_t bytes)
{
	enum opening opening = spanbpf_runtime.opening;

	return opening != OPEN_AS_NEEDED &&
	       (madvise(memory + GUARD_OFFSET, GUARD_BYTES, ADVICE_GUARD_INSTALL) == 0 ||
		opening == OPEN_WHOLE) &&
	       mprotect(memory, bytes, PROT_READ | PROT_WRITE) == 0;
}

bool spanbpf_open(void *memory, uint64_t bytes)
{
	int saved_errno = errno;
	bool is_open = mprotect(memory, bytes, PROT_READ | PROT_WRITE) == 0;

	errno = saved_errno;
	return is_open;
}

/* Racing threads repeat each other's work, harmlessly. */
bool spanbpf_commit(void *pool, uint64_t *accessible_bytes, uint64_t wanted_bytes)
{
	/* Acquire, and release below: the size is seen only after mprotect has returned. */
	uint64_t known = __atomic_load_n(accessible_bytes, __ATOMIC_ACQUIRE);
	uint64_t bytes = arena_round_up(wanted_bytes);

	if (wanted_bytes <= known)
		return true;
	if (!spanbpf_open((char *)pool + known, bytes - known))
		return false;
	while (known < bytes && !__atomic_compare_exchange_n(accessible_bytes, &known, bytes, true,
							     __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
		;
	return true;
}
