/* SPDX-License-Identifier: MIT */
/*
 * The USDT probes and their semaphores, in the ELF notes that bpftrace, perf and gdb read.
 * Each is a function of one short nop, so its arguments are where the calling convention put
 * them. The nop is not the 5-byte one, which some kernels turn into a call.
 */
#include "runtime/state/probes.h"

#include "runtime/state/process.h"

#define TEXT_OF(number) #number
#define PAGE_TEXT_OF(number) TEXT_OF(number)
#define PAGE PAGE_TEXT_OF(PAGE_BYTES_MAX)

/*
 * The kernel finds a semaphore by its offset in the file, so it cannot be in .bss. It is the last
 * word of a page, and the bell's page may be mapped over the next one.
 */
/* clang-format off */
__asm__(".pushsection .probes,\"aw\",%progbits\n"
	".balign " PAGE "\n"
	".skip " PAGE " - 8\n"
	".globl spanbpf_semaphores, spanbpf_bell_page\n"
	".hidden spanbpf_semaphores, spanbpf_bell_page\n"
	".type spanbpf_semaphores, %object\n"
	".size spanbpf_semaphores, 8\n"
	"spanbpf_semaphores: .skip 8\n"
	"spanbpf_bell_page: .skip " PAGE "\n"
	".popsection\n");
/* clang-format on */

_Static_assert(offsetof(struct pool_head, bell) == (SPANBPF_BELL_ - 1) * sizeof(uint64_t),
	       "the header's inline code knows where the bell is");

#if defined(__x86_64__)
#define NO_RELOCATION "R_X86_64_NONE"
#define TWO_ARGUMENTS "8@%rdi 8@%rsi"
#define THREE_ARGUMENTS TWO_ARGUMENTS " 8@%rdx"
#define FOUR_ARGUMENTS THREE_ARGUMENTS " 8@%rcx"
#define FIVE_ARGUMENTS FOUR_ARGUMENTS " 8@%r8"
#else
#define NO_RELOCATION "R_AARCH64_NONE"
#define TWO_ARGUMENTS "8@x0 8@x1"
#define THREE_ARGUMENTS TWO_ARGUMENTS " 8@x2"
#define FOUR_ARGUMENTS THREE_ARGUMENTS " 8@x3"
#define FIVE_ARGUMENTS FOUR_ARGUMENTS " 8@x4"
#endif

/* Readers compare this symbol's address with the notes', to see if the file was prelinked. */
__asm__(".pushsection .stapsdt.base,\"aG\",%progbits,.stapsdt.base,comdat\n"
	".weak _.stapsdt.base\n"
	".hidden _.stapsdt.base\n"
	"_.stapsdt.base: .space 1\n"
	".size _.stapsdt.base, 1\n"
	".popsection\n");

/* clang-format off */
#define DEFINE_PROBE(name, semaphore_offset, arguments)                         \
	__asm__(".pushsection .text\n"                                          \
		".balign 16\n"                                                  \
		".globl spanbpf_probe_" name "\n"                               \
		".hidden spanbpf_probe_" name "\n"                              \
		".type spanbpf_probe_" name ", %function\n"                     \
		"spanbpf_probe_" name ":\n"                                     \
		".cfi_startproc\n"                                              \
		"1: nop\n"                                                      \
		/* Keeps the base from --gc-sections, as a note cannot. */       \
		".reloc 1b, " NO_RELOCATION ", _.stapsdt.base\n"                \
		"ret\n"                                                         \
		".cfi_endproc\n"                                                \
		".size spanbpf_probe_" name ", . - 1b\n"                        \
		".popsection\n"                                                 \
		".pushsection .note.stapsdt,\"\",%note\n"                       \
		".balign 4\n"                                                   \
		".4byte 8, 3f - 2f, 3\n"                                        \
		".asciz \"stapsdt\"\n"                                          \
		"2: .8byte 1b, _.stapsdt.base\n"                                \
		".8byte spanbpf_semaphores + " semaphore_offset "\n"            \
		".asciz \"" PROBE_PROVIDER "\"\n"                               \
		".asciz \"" name "\"\n"                                         \
		".asciz \"" arguments "\"\n"                                    \
		"3: .balign 4\n"                                                \
		".popsection\n")
/* clang-format on */

DEFINE_PROBE("count", "0", TWO_ARGUMENTS);
DEFINE_PROBE("enter", "2", FOUR_ARGUMENTS);
DEFINE_PROBE("leave", "4", FIVE_ARGUMENTS);
DEFINE_PROBE("slow", "6", THREE_ARGUMENTS);
