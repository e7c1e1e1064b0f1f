/* SPDX-License-Identifier: MIT */
/* The assembly that detour.h describes, for x86-64. Only calls.c includes it. */
#ifndef SPANBPF_RUNTIME_DETOURS_CODE_X86_H
#define SPANBPF_RUNTIME_DETOURS_CODE_X86_H

#include "runtime/detours/detour.h"

#include <spanbpf/patches.h>

static inline void detour_look_at_machine(void)
{
}

/* clang-format off */
/* With -fipa-ra, a caller relies on any register that the function is known not to use. */
#define SAVE                                                                   \
	".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"               \
	"push %\\name\n.cfi_adjust_cfa_offset 8\n.endr\n"
#define RESTORE                                                                \
	".irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"               \
	"pop %\\name\n.cfi_adjust_cfa_offset -8\n.endr\n"

/* With no register free, the jumps read the 128 bytes below the stack, which signals spare. */
#define ENTER                                                                  \
	"lea 72(%rsp), %rdi\n"                                                 \
	"call spanbpf_detour_in\n"                                             \
	"mov %rax, -8(%rsp)\n"                                                 \
	"test %rax, %rax\n"                                                    \
	RESTORE                                                                \
	"jz 1f\n"                                                              \
	"lea 16(%rsp), %rsp\n.cfi_def_cfa_offset 0\n"                          \
	"jmp *-96(%rsp)\n.cfi_def_cfa_offset 16\n"                             \
	"1: lea 8(%rsp), %rsp\n.cfi_def_cfa_offset 8\n"                        \
	"jmp *-8(%rsp)\n"

__asm__(".pushsection .text\n"
	BEGIN("spanbpf_detour_of_thunk")
	".cfi_def_cfa_offset 16\n"
	SAVE
	"mov 72(%rsp), %rsi\n"
	"mov -" NUMBER(PATCH_SITE_DISTANCE) "(%rsi), %rsi\n"
	ENTER
	END("spanbpf_detour_of_thunk")

	/*
	 * The padding's call has pushed the function's address. The body is 2 bytes on, or 6 after an
	 * endbr64. The `ret` takes that call off the CPU's stack of predicted returns, or every later
	 * return would be mispredicted.
	 */
	BEGIN("spanbpf_detour_of_padding")
	".cfi_def_cfa_offset 16\n"
	SAVE
	"mov 72(%rsp), %rax\n"
	"lea 2(%rax), %rsi\n"
	"lea 6(%rax), %rdx\n"
	"cmpb $0x0f, 1(%rax)\n"
	"cmove %rdx, %rsi\n"
	"mov %rsi, 72(%rsp)\n"
	"bts $63, %rsi\n"
	"lea 2f(%rip), %rax\n"
	"push %rax\n.cfi_adjust_cfa_offset 8\n"
	"ret\n.cfi_adjust_cfa_offset -8\n"
	"2:\n"
	ENTER
	END("spanbpf_detour_of_padding")

	BEGIN("spanbpf_return")
	SAVE
	"lea 72(%rsp), %rdi\n"
	"call spanbpf_detour_out\n"
	RESTORE
	"ret\n"
	END("spanbpf_return")

	BEGIN_TRAMPOLINES
	/* The frame's address is rsp + ((rip & 15) >= 10 ? 8 : 0). */
	".cfi_escape 0x0f, 11, 0x77, 0, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22\n"
	/* With p = (rip & -16) + 6, the return address is *(p + 4 + *(uint32_t *)p) - 1. */
	".cfi_escape 0x16, 16, 16, 0x80, 0, 0x09, 0xf0, 0x1a, 0x23, 6, 0x12, 0x94, 4, 0x22, 0x23, 4\n"
	".cfi_escape 0x06, 0x31, 0x1c\n"
	".set .Ltrampoline, 0\n"
	".rept " NUMBER(TRAMPOLINES) "\n"
	"call *-16(%rsp)\n"
	"push spanbpf_trampoline_returns + 8 * .Ltrampoline(%rip)\n"
	".byte 0xe9\n.long spanbpf_return - . - 4\n"
	"int3\n"
	".set .Ltrampoline, .Ltrampoline + 1\n"
	".endr\n"
	END("spanbpf_trampolines")

	/* 0xe7 is x87, SSE, AVX and AVX-512. Their header must be zeros. */
	BEGIN("spanbpf_keep_vectors")
	"push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
	"test %r8, %r8\n"
	"jnz 1f\n"
	"sub $" NUMBER(VECTOR_AREA_BYTES) ", %rsp\n"
	"and $-64, %rsp\n"
	"mov %rsp, %r8\n"
	"1: and $-16, %rsp\n"
	"push %r8\npush %rdx\n"
	".irp offset, 512, 520, 528, 536, 544, 552, 560, 568\n"
	"movq $0, \\offset(%r8)\n"
	".endr\n"
	"mov $0xe7, %eax\nxor %edx, %edx\nxsave64 (%r8)\n"
	"mov (%rsp), %rdx\n"
	"call *%rcx\n"
	"mov 8(%rsp), %r8\n"
	"mov $0xe7, %eax\nxor %edx, %edx\nxrstor64 (%r8)\n"
	"leave\n.cfi_def_cfa %rsp, 8\n"
	"ret\n"
	END("spanbpf_keep_vectors")
	".popsection\n");
/* clang-format on */

#endif
