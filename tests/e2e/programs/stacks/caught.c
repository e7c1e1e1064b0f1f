/* SPDX-License-Identifier: MIT */
/* Spends its time where a stack is hard to unwind. Its argument names the place. */
#include "busy.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define OTHER_STACK_BYTES (1 << 16)
#define TURNS 100000

static volatile long sink;

static KEEP void burn(void)
{
	for (long turn = 0; turn < TURNS; turn++)
		sink = sink + 1;
}

static KEEP void handler(int number)
{
	(void)number;
	FOR_CYCLES(BUSY_CLOCKS)
		burn();
}

static KEEP void in_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	AFTER_CALL();
}

static KEEP void on_signal_stack(void)
{
	static char stack[OTHER_STACK_BYTES];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	in_handler();
	AFTER_CALL();
}

static KEEP void fiber(void)
{
	FOR_CYCLES(BUSY_CLOCKS)
		burn();
}

static KEEP void in_fiber(void)
{
	static char stack[OTHER_STACK_BYTES];
	static ucontext_t home, away;

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	away.uc_link = &home;
	makecontext(&away, fiber, 0);
	swapcontext(&home, &away);
}

/* libc's function is one instruction, so the stub has a good share of the time. */
static KEEP void in_stub(void)
{
	FOR_CYCLES(2 * BUSY_CLOCKS)
		for (int turn = 0; turn < TURNS; turn++)
			sink = !gnu_get_libc_version();
}

/* Nearly all of it is its prologue and its epilogue. */
static KEEP void brief(int bytes)
{
	char aligned[64] __attribute__((aligned(64)));

	__asm__ __volatile__(""
			     :
			     : "r"(aligned), "r"(__builtin_alloca((size_t)bytes + 1))
			     : "memory");
}

static KEEP void in_prologue(void)
{
	FOR_CYCLES(BUSY_CLOCKS)
		for (int turn = 0; turn < TURNS; turn++)
			brief(turn & 64);
}

static KEEP void in_kernel(void)
{
	static char zeros[1 << 20];
	int file = open("/dev/zero", O_RDONLY);

	FOR_CYCLES(BUSY_CLOCKS)
		sink = read(file, zeros, sizeof(zeros));
	usleep(100000);
	AFTER_CALL();
}

static KEEP _Noreturn void last_words(void)
{
	FOR_CYCLES(BUSY_CLOCKS)
		burn();
	_exit(0);
}

/* Its return address is past its own end. */
static KEEP void never_returning(void)
{
	last_words();
}

#if defined(__x86_64__)
void bare_leaf(void), bare_framed(void (*callee)(void)), bare_pushing(void (*callee)(void));

/* None has an unwind table, and the first has no type or size either. */
__asm__(".text\n"
	".globl bare_leaf\n"
	"bare_leaf: mov $100000, %ecx\n"
	"1: dec %ecx; jnz 1b; ret\n"
	".type bare_framed, @function\n"
	"bare_framed: push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret\n"
	".size bare_framed, . - bare_framed\n"
	".type bare_pushing, @function\n"
	"bare_pushing: push %rbx; push %r12; push %r13; call *%rdi; pop %r13; pop %r12; pop %rbx; ret\n"
	".size bare_pushing, . - bare_pushing\n");

/* It aligns its stack, and its table finds the old stack pointer below the new one, as OpenSSL's
 * do. */
void realigning(void);

__asm__(".text\n"
	".type realigning, @function\n"
	"realigning: .cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"and $-256, %rsp; mov %rax, -8(%rsp)\n"
	/* The frame's address is *(rsp - 8) + 8. */
	".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
	"mov $100000, %eax; 1: dec %eax; jnz 1b\n"
	"mov -8(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
	".size realigning, . - realigning\n");
#else
#define realigning bare_leaf
void bare_leaf(void), bare_framed(void (*callee)(void)), bare_pushing(void (*callee)(void));

__asm__(".text\n"
	".globl bare_leaf\n"
	"bare_leaf: mov w0, 60000\n"
	"1: subs w0, w0, 1; b.ne 1b; ret\n"
	".type bare_framed, %function\n"
	"bare_framed: stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret\n"
	".size bare_framed, . - bare_framed\n"
	".type bare_pushing, %function\n"
	"bare_pushing: stp x29, x30, [sp, -32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 32; ret\n"
	".size bare_pushing, . - bare_pushing\n");
#endif

static KEEP void in_assembly(void)
{
	FOR_CYCLES(2 * BUSY_CLOCKS) {
		bare_leaf();
		realigning();
		bare_framed(burn);
		bare_pushing(burn);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} places[] = { { "in_handler", in_handler },
		       { "on_signal_stack", on_signal_stack },
		       { "in_fiber", in_fiber },
		       { "in_stub", in_stub },
		       { "in_prologue", in_prologue },
		       { "in_kernel", in_kernel },
		       { "never_returning", never_returning },
		       { "in_assembly", in_assembly } };

	for (int word = 1; word < argc; word++)
		for (size_t place = 0; place < sizeof(places) / sizeof(*places); place++)
			if (strcmp(argv[word], places[place].name) == 0)
				places[place].run();
	return 0;
}
