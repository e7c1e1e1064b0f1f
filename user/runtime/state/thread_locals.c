/* SPDX-License-Identifier: MIT */
#include "runtime/state/thread_locals.h"

const uint64_t spanbpf_shut_gate = 1;

struct spanbpf_frame spanbpf_no_frames[2] = {
	{ .gate = &spanbpf_shut_gate },
	{ .gate = &spanbpf_shut_gate },
};

#if !SPANBPF_TOP_BY_OFFSET_
intptr_t spanbpf_top_offset_;
#endif

SPANBPF_EXPORT_ __attribute__((used)) __thread struct spanbpf_frame *spanbpf_top =
	&spanbpf_no_frames[1];
__attribute__((used)) __thread struct long_calls *spanbpf_long_calls;

struct resolved {
	intptr_t offset; /* from the calling thread's pointer */
	/* In an executable, the linker puts the offset in place of the descriptor's address. */
	const intptr_t *descriptor;
};

/* clang-format off */
#if defined(__x86_64__)
#define RESOLVE(symbol)                           \
	"push %rax\n.cfi_adjust_cfa_offset 8\n"   \
	"lea " symbol "@tlsdesc(%rip), %rax\n"    \
	"mov %rax, %rdx\n"                        \
	"call *" symbol "@tlscall(%rax)\n"        \
	"pop %rcx\n.cfi_adjust_cfa_offset -8\n"
#else
#define RESOLVE(symbol)                                 \
	"mov x3, x30\n.cfi_register x30, x3\n"          \
	"adrp x0, :tlsdesc:" symbol "\n"                \
	"ldr x1, [x0, :tlsdesc_lo12:" symbol "]\n"      \
	"add x0, x0, :tlsdesc_lo12:" symbol "\n"        \
	"mov x2, x0\n"                                  \
	".tlsdesccall " symbol "\n"                     \
	"blr x1\n"                                      \
	"mov x1, x2\n"                                  \
	"mov x30, x3\n"
#endif

/* Not every compiler can be asked for a descriptor, and none tells whether the offset is fixed. */
#define DEFINE_RESOLVER(name, symbol)                 \
	struct resolved name(void);                   \
	__asm__(".pushsection .text\n"                \
		".balign 16\n"                        \
		".globl " #name "\n"                  \
		".hidden " #name "\n"                 \
		".type " #name ", %function\n"        \
		#name ":\n"                           \
		".cfi_startproc\n"                    \
		RESOLVE(symbol)                       \
		"ret\n"                               \
		".cfi_endproc\n"                      \
		".size " #name ", . - " #name "\n"    \
		".popsection\n")
/* clang-format on */

DEFINE_RESOLVER(spanbpf_resolve_top, "spanbpf_top");
DEFINE_RESOLVER(spanbpf_resolve_long_calls, "spanbpf_long_calls");

/* The descriptor of a variable at a fixed offset has that offset for its second word. */
static intptr_t if_fixed(struct resolved found)
{
	return (intptr_t)found.descriptor == found.offset || found.descriptor[1] == found.offset
		       ? found.offset
		       : 0;
}

intptr_t spanbpf_find_top(void)
{
	return if_fixed(spanbpf_resolve_top());
}

intptr_t spanbpf_find_long_calls(void)
{
	return if_fixed(spanbpf_resolve_long_calls());
}

struct spanbpf_frame **spanbpf_locate_top(void)
{
	struct resolved found = spanbpf_resolve_top();

	if (if_fixed(found))
		STORE(spanbpf_top_offset_, found.offset);
	return (struct spanbpf_frame **)(thread_pointer() + (uintptr_t)found.offset);
}

struct long_calls **spanbpf_locate_long_calls(void)
{
	return (struct long_calls **)(thread_pointer() +
				      (uintptr_t)spanbpf_resolve_long_calls().offset);
}
