/* SPDX-License-Identifier: MIT */
/*
 * Macros for branch hints and for memory that the loader or a signal handler also reads.
 *
 * The runtime exports only what libspanbpf.map lists. A static link sees every other name too, so
 * each global name starts with spanbpf_.
 */
#ifndef SPANBPF_RUNTIME_STATE_COMPILER_H
#define SPANBPF_RUNTIME_STATE_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#ifndef __has_feature
/* NOLINTNEXTLINE(bugprone-reserved-identifier): gcc before 14 lacks it */
#define __has_feature(feature) 0
#endif
/* For code that reads past the end of a text. If it were inline, it would get its caller's checks.
 */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define READS_WHOLE_WORDS static __attribute__((no_sanitize("address"), noinline, unused))
#else
#define READS_WHOLE_WORDS ALWAYS_INLINE
#endif
#define EXPORT_AS(function) __attribute__((alias(#function)))

/* These read or write one whole word, with no ordering against other accesses. */
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
/*
 * These change a word that only this thread writes. Each is a release, so the thread's earlier
 * stores become visible first.
 */
#if defined(__x86_64__)
#define ADD(word, amount) \
	__asm__ __volatile__("addq %1, %0" : "+m"(word) : "er"((uint64_t)(amount)) : "memory")
#define SUBTRACT(word, amount) \
	__asm__ __volatile__("subq %1, %0" : "+m"(word) : "er"((uint64_t)(amount)) : "memory")
#else
#define ADD(word, amount) __atomic_store_n(&(word), LOAD(word) + (amount), __ATOMIC_RELEASE)
#define SUBTRACT(word, amount) ADD(word, -(amount))
#endif
/* Keeps the order of this thread's accesses as its own signal handlers see them. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

ALWAYS_INLINE uintptr_t thread_pointer(void)
{
	uintptr_t pointer;

#if defined(__x86_64__)
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
	__asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
	return pointer;
}

ALWAYS_INLINE uint64_t lower(uint64_t first, uint64_t second)
{
	return first < second ? first : second;
}

#endif
