/* SPDX-License-Identifier: MIT */
/* The names in a thread's arena. Each is stored once, and found again by its hash. */
#ifndef SPANBPF_RUNTIME_MEMORY_NAMES_H
#define SPANBPF_RUNTIME_MEMORY_NAMES_H

#include "runtime/state/thread.h"

/* These return the offset of the name, which they store if it is new; or 0 past a limit. */
uint32_t spanbpf_intern_site(struct thread *thread, const struct spanbpf_site *site, uint64_t hash);
uint32_t spanbpf_intern_bytes(struct thread *thread, uint64_t hash, enum name_kind kind,
			      const void *bytes, size_t length);

ALWAYS_INLINE struct arena_name *name_at(const struct thread *thread, uint32_t offset)
{
	return (struct arena_name *)(thread->arena.names + offset);
}

ALWAYS_INLINE size_t key_bytes_of(const struct spanbpf_site *label)
{
	return (size_t)(strchrnul(label->name, LABEL_SEPARATOR) - label->name);
}

#endif
