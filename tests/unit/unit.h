/* SPDX-License-Identifier: MIT */
/* cmocka with the headers that it needs, and seeded random numbers. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <spanbpf/key.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return key_mix(*seed += PATH_KEY_ROOT) % limit;
}

#endif
