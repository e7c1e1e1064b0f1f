/* SPDX-License-Identifier: MIT */
/* Lets a program run for a certain CPU time, however fast the machine is. */
#ifndef BUSY_H
#define BUSY_H

#include <time.h>

#define BUSY_CLOCKS (CLOCKS_PER_SEC / 8)
#define KEEP __attribute__((noinline, used))
/* It keeps the call before it from becoming a jump. */
#define AFTER_CALL() __asm__ __volatile__("")
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a variable */
#define FOR_CYCLES(clocks) for (clock_t end = clock() + (clocks); clock() < end;)

#endif
