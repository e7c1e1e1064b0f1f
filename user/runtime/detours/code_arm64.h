/* SPDX-License-Identifier: MIT */
/*
 * The assembly that detour.h describes, for aarch64. Only calls.c includes it. Any call may change
 * x16 and x17, so those are free. `hint 34` is where branch protection lets a jump land.
 */
#ifndef SPANBPF_RUNTIME_DETOURS_CODE_ARM64_H
#define SPANBPF_RUNTIME_DETOURS_CODE_ARM64_H

#include "runtime/detours/detour.h"

#include <sys/auxv.h>

__attribute__((visibility("hidden"), used)) uint8_t spanbpf_has_sve;

static inline void detour_look_at_machine(void)
{
	spanbpf_has_sve = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
}

/* clang-format off */
#define EACH_REGISTER(pair, one)                                               \
	pair " x0, x1, [sp]\n" pair " x2, x3, [sp, 16]\n"                      \
	pair " x4, x5, [sp, 32]\n" pair " x6, x7, [sp, 48]\n"                  \
	pair " x8, x9, [sp, 64]\n" pair " x10, x11, [sp, 80]\n"                \
	pair " x12, x13, [sp, 96]\n" pair " x14, x15, [sp, 112]\n"             \
	one " x18, [sp, 128]\n"
/* These leave a struct detour at sp + 144. */
#define SAVE                                                                   \
	"sub sp, sp, 160\n.cfi_def_cfa_offset 160\n"                           \
	"stp x17, x30, [sp, 144]\n.cfi_offset x30, -8\n"                       \
	EACH_REGISTER("stp", "str")
#define RESTORE                                                                \
	EACH_REGISTER("ldp", "ldr")                                            \
	"ldp x17, x30, [sp, 144]\n.cfi_restore x30\n"                          \
	"add sp, sp, 160\n.cfi_def_cfa_offset 0\n"

#define SIXTEEN "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"
#define THIRTY_TWO SIXTEEN ", 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"
#define EACH_VECTOR(verb) ".irp n, " THIRTY_TWO "\n" verb " q\\n, [sp, 16 * \\n]\n.endr\n"
#define EACH_SCALABLE(verb)                                                    \
	".irp n, " SIXTEEN "\n" verb " p\\n, [sp, \\n, mul vl]\n.endr\n"       \
	".irp n, " THIRTY_TWO "\n" verb " z\\n, [sp, 2 + \\n, mul vl]\n.endr\n"

__asm__(".pushsection .text\n"
	/* The body's address is in x17. */
	BEGIN("spanbpf_detour_of_padding")
	"hint 34\n"
	SAVE
	"add x0, sp, 144\n"
	"orr x1, x17, 0x8000000000000000\n"
	"bl spanbpf_detour_in\n"
	"mov x16, x0\n"
	RESTORE
	"cbz x16, 1f\n"
	"add x30, x16, 8\n"
	"br x16\n"
	"1: br x17\n"
	END("spanbpf_detour_of_padding")

	/* x16 points to the trampoline's last word. */
	BEGIN("spanbpf_return")
	"ldr w17, [x16]\n"
	"ldr x30, [x16, x17]\n"
	SAVE
	"add x0, sp, 152\n"
	"bl spanbpf_detour_out\n"
	RESTORE
	"ret\n"
	END("spanbpf_return")

	BEGIN_TRAMPOLINES
	/* With p = x30 + 8, less any signature, the return address is *(p + *(uint32_t *)p) - 1. */
	".cfi_escape 0x16, 30, 13, 0x8e, 8, 0x40, 0x24, 0x40, 0x25, 0x12, 0x94, 4, 0x22, 0x06, 0x31\n"
	".cfi_escape 0x1c\n"
	".set .Ltrampoline, 0\n"
	".rept " NUMBER(TRAMPOLINES) "\n"
	"hint 34\n"
	"blr x17\n"
	"adr x16, . + 8\n"
	"b spanbpf_return\n"
	".word spanbpf_trampoline_returns + 8 * .Ltrampoline - .\n"
	".set .Ltrampoline, .Ltrampoline + 1\n"
	".endr\n"
	END("spanbpf_trampolines")

	".arch_extension fp\n.arch_extension simd\n.arch_extension sve\n"
	BEGIN("spanbpf_keep_vectors")
	"stp x29, x30, [sp, -32]!\n"
	".cfi_def_cfa_offset 32\n.cfi_offset x29, -32\n.cfi_offset x30, -24\n"
	"mov x29, sp\n.cfi_def_cfa_register x29\n"
	"mrs x4, fpsr\nstr x4, [sp, 16]\n"
	"adrp x4, spanbpf_has_sve\nldrb w4, [x4, :lo12:spanbpf_has_sve]\n"
	"cbnz w4, 1f\n"
	"sub sp, sp, 512\n"
	EACH_VECTOR("str")
	"blr x3\n"
	EACH_VECTOR("ldr")
	"b 2f\n"
	"1: addvl sp, sp, -32\naddvl sp, sp, -2\n"
	EACH_SCALABLE("str")
	"blr x3\n"
	EACH_SCALABLE("ldr")
	"2: mov sp, x29\n"
	"ldr x4, [sp, 16]\nmsr fpsr, x4\n"
	"ldp x29, x30, [sp], 32\n.cfi_def_cfa sp, 0\n.cfi_restore x29\n.cfi_restore x30\n"
	"ret\n"
	END("spanbpf_keep_vectors")
	".popsection\n");
/* clang-format on */

#endif
