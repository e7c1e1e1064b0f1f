/* SPDX-License-Identifier: MIT */
/*
 * The code that a patched call passes through, on x86-64.
 *
 * A function's entry jumps to its thunk, which pushes the address of the moved instructions and
 * jumps to spanbpf_detour. That opens the span, and jumps to a trampoline. The trampoline calls the
 * function in place of the real caller, and ends the span afterwards. Each return address has its
 * own trampoline for good, so a call leaves no state but its return address. Anything that
 * abandons, switches or copies a stack therefore works as before.
 */
#ifndef SPANBPF_PATCH_DETOUR_H
#define SPANBPF_PATCH_DETOUR_H

#include <stdint.h>

#define TRAMPOLINES 65536
#define TRAMPOLINE_BYTES 16

/* The top of the stack at spanbpf_detour. */
struct detour {
	const char *body;
	uintptr_t return_address;
};

#pragma GCC visibility push(hidden)
void spanbpf_detour(void);
extern const char spanbpf_trampolines[TRAMPOLINES * TRAMPOLINE_BYTES];
/* Where each trampoline returns to. */
extern uintptr_t spanbpf_trampoline_returns[TRAMPOLINES];

/*
 * The detour calls these two, and saves only the general registers for them. The first returns a
 * trampoline, or 0 to run the function with the return address that it has.
 */
uintptr_t spanbpf_detour_in(struct detour *detour);
void spanbpf_detour_out(uintptr_t mark);

typedef void detour_work(uintptr_t first, uintptr_t second, uintptr_t third);
/* Calls `work` on an aligned stack, and keeps the vector and x87 registers. */
void spanbpf_keep_vectors(uintptr_t first, uintptr_t second, uintptr_t third, detour_work *work);
#pragma GCC visibility pop

#endif
