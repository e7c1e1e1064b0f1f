/* SPDX-License-Identifier: MIT */
/*
 * The runtime's two thread-local variables. It reaches them through TLS descriptors, which work in
 * a plugin however many thread-locals that has. Nearly always they are at a fixed offset from the
 * thread pointer, and the fast path and BPF need that.
 */
#ifndef SPANBPF_RUNTIME_STATE_THREAD_LOCALS_H
#define SPANBPF_RUNTIME_STATE_THREAD_LOCALS_H

#include "runtime/state/compiler.h"

#include <spanbpf.h>
#include <spanbpf/trail.h>

#pragma GCC visibility push(hidden)
/* The header defines it too, in position-independent code. */
extern intptr_t spanbpf_top_offset_; /* NOLINT(readability-redundant-declaration) */
/* A thread's spanbpf_top points here while it has no stack of its own. These have no site. */
extern struct spanbpf_frame spanbpf_no_frames[2];
extern const uint64_t spanbpf_shut_gate;
#pragma GCC visibility pop

/* Also sets spanbpf_top_offset_, if the offset is fixed. */
struct spanbpf_frame **spanbpf_locate_top(void);
/*
 * The thread's pointer to its log of long calls. Unlike spanbpf_top, it stays valid after the
 * thread's destructors have run. BPF reads it when the exiting thread wakes the thread that joins
 * it.
 */
struct long_calls **spanbpf_locate_long_calls(void);
/* Returns the offset of that pointer from the thread pointer, or 0 if it is not fixed. */
intptr_t spanbpf_find_long_calls(void);

ALWAYS_INLINE struct spanbpf_frame **top_at_offset(void)
{
	return (struct spanbpf_frame **)(thread_pointer() + (uintptr_t)spanbpf_top_offset_);
}

ALWAYS_INLINE struct spanbpf_frame **top_address(void)
{
	return likely(spanbpf_top_offset_) ? top_at_offset() : spanbpf_locate_top();
}

/* The calling thread's spanbpf_top. */
#define thread_top (*top_address())

/*
 * The address of the calling thread's spanbpf_top for the fast path, or NULL if its offset is not
 * fixed. On x86-64 it is the offset itself, in the thread's segment, which gcc's sanitizers
 * would take for an address.
 */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
typedef struct spanbpf_frame *__seg_fs *top_pointer;
#define fast_top_pointer() ((top_pointer)spanbpf_top_offset_)
#else
typedef struct spanbpf_frame **top_pointer;
#define fast_top_pointer() (spanbpf_top_offset_ ? top_at_offset() : NULL)
#endif

/* A segment's null pointer is not 0 to every compiler. */
#define can_reach(top) ((uintptr_t)(top) != 0)

#endif
