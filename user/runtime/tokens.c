/* SPDX-License-Identifier: MIT */
/* Spans for other languages, which have no C scope to take a mark from. A token stands in for it.
 */
#include "runtime/state/compiler.h"

#include <spanbpf.h>
#include <spanbpf/key.h>

#define COUNTER_BITS 6
#define COUNT_BITS 46
#define TOKEN_BIT (1ULL << (COUNTER_BITS + COUNT_BITS))

/* Threads seldom share a counter, and no token comes twice. */
static struct {
	uint64_t count;
} __attribute__((aligned(64))) counters[1 << COUNTER_BITS];

uint64_t spanbpf_begin(const char *name)
{
	uint64_t counter = key_mix(thread_pointer()) >> (64 - COUNTER_BITS);
	/* Relaxed: the numbers only have to differ. */
	uint64_t count = __atomic_add_fetch(&counters[counter].count, 1, __ATOMIC_RELAXED);
	uint64_t token = TOKEN_BIT | counter << COUNT_BITS | count % (1ULL << COUNT_BITS);

	spanbpf_enter_dynamic(name, SPANBPF_UNSCOPED_ | token);
	return token;
}

/* A number that cannot be a token must match no mark. */
void spanbpf_end(uint64_t token)
{
	spanbpf_leave(SPANBPF_UNSCOPED_ | (token / TOKEN_BIT == 1 ? token : 0));
}
