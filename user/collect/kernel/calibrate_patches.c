/* SPDX-License-Identifier: MIT */
#include "collect/kernel/calibrate_patches.h"

#if defined(__x86_64__)

/* clang-format off */
/* An entry, its thunk and its body, laid out as patch/thunks.c does. The site is only a number. */
#define PATCHED(name, number, body)                            \
	".balign 16\n" name ": jmp 1f\n"                       \
	"4: " body "ret\n"                                     \
	".balign 16\n.quad 0x8000000000001000 + " number "\n"  \
	"1: push 3f(%rip)\n"                                   \
	"jmp *.Ldetour(%rip)\n"                                \
	"2: jmp 4b\n"                                          \
	".pushsection .data\n3: .quad 2b\n.popsection\n"

__asm__(".pushsection .data\n.balign 8\n.Ldetour: .quad spanbpf_detour\n.popsection\n"
	".pushsection .text\n"
	".globl calibrate_patched_tree\n"
	PATCHED("calibrate_patched_tree", "1", "call .Lleft\ncall .Lright\n")
	PATCHED(".Lleft", "2", "call .Lleaf\n")
	PATCHED(".Lright", "3", "call .Lleaf\n")
	PATCHED(".Lleaf", "4", "")
	".popsection\n");
/* clang-format on */

#else

/* --patch is refused before anything is calibrated. */
void calibrate_patched_tree(void)
{
}

#endif
