/* SPDX-License-Identifier: MIT */
/*
 * The code that a patched call passes through.
 *
 * A function's entry leads to a detour, with the address at which the function goes on: its body.
 * The detour opens the span, and jumps to a trampoline. The trampoline calls the body in place of
 * the real caller, and ends the span afterwards. Each return address has its own trampoline for
 * good, so a call leaves no state but its return address. Anything that abandons, switches or
 * copies a stack therefore works as before.
 */
#ifndef SPANBPF_RUNTIME_DETOURS_DETOUR_H
#define SPANBPF_RUNTIME_DETOURS_DETOUR_H

#include <stdint.h>

/* They are in every program's file, so only the library of `run --patch` has more. */
#ifndef TRAMPOLINES
#define TRAMPOLINES 16384
#endif
#if defined(__x86_64__)
#define TRAMPOLINE_BYTES 16
#define VECTOR_AREA_BYTES 2688
#else
#define TRAMPOLINE_BYTES 20
#endif

/* The top of the stack in a detour. */
struct detour {
	const char *body;
	uintptr_t return_address;
};

#pragma GCC visibility push(hidden)
/* patch/thunks.c and code/patches/padding.h say how these two are reached. */
void spanbpf_detour_of_thunk(void);
void spanbpf_detour_of_padding(void);
extern const char spanbpf_trampolines[TRAMPOLINES * TRAMPOLINE_BYTES];
/* Where each trampoline returns to. */
extern uintptr_t spanbpf_trampoline_returns[TRAMPOLINES];

/*
 * The detour calls these two, and saves only the general registers for them. The first returns a
 * trampoline, or 0 to run the function with the return address that it has.
 */
uintptr_t spanbpf_detour_in(struct detour *detour, uintptr_t site);
void spanbpf_detour_out(uintptr_t mark);
/* The personality routine of the trampolines: an unwinder calls it as it passes one. */
int spanbpf_detour_unwound(int version, int actions);

typedef void detour_work(uintptr_t first, uintptr_t second, uintptr_t third);
/*
 * Calls `work` on an aligned stack, and keeps the vector and floating-point registers: in `area`,
 * or on the stack if that is NULL.
 */
void spanbpf_keep_vectors(uintptr_t first, uintptr_t second, uintptr_t third, detour_work *work,
			  void *area);
#pragma GCC visibility pop

/* For the assembly of each machine. */
#define TEXT_OF(number) #number
#define NUMBER(macro) TEXT_OF(macro)
/* clang-format off */
#define BEGIN(name)                                                            \
	".balign 64\n.globl " name "\n.hidden " name "\n"                      \
	".type " name ", %function\n" name ":\n.cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " name ", . - " name "\n"
/*
 * A trampoline's frame is empty, so it has the same address as its caller's. libgcc tells two such
 * frames apart only if one is a signal frame. An unwinder takes the address in a signal frame as it
 * is, so the rule for the return address must subtract 1 to point into the call.
 */
#define BEGIN_TRAMPOLINES                                                      \
	BEGIN("spanbpf_trampolines")                                           \
	".cfi_signal_frame\n.cfi_personality 0x1b, spanbpf_detour_unwound\n"
/* clang-format on */

#endif
