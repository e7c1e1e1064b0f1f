/* SPDX-License-Identifier: MIT */
/* What a patched entry could break. Each scenario prints what it has seen. */
#define SPANBPF_DISABLE
#include "subject.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#if defined(__clang__)
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif

volatile long sink;

/* NOLINTBEGIN(misc-no-recursion, clang-diagnostic-missing-prototypes) */
#if defined(__x86_64__)
/*
 * registers_changed gives every register a value, calls f_keeps, which uses none, and counts those
 * that differ. The functions after those have first instructions of each kind that has to move.
 */
#define FUNCTION(name, code)                                                           \
	".globl " name "\n.type " name ", @function\n" name ":\n" code "\n.size " name \
	", . - " name "\n"
#define EACH_REGISTER ".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
#define EACH_VECTOR ".irp number, 0, 1, 7, 8, 15\n"
/* clang-format off */
__asm__(".pushsection .text\n"
	FUNCTION("f_keeps", "nop; nop; nop; nop; nop; ret")
	FUNCTION("registers_changed",
		 "push %rbx; push %rbp; xor %ebx, %ebx; mov $77, %ebp\n"
		 EACH_VECTOR "movq %rbp, %xmm\\number\n.endr\n"
		 EACH_REGISTER "mov %rbp, %\\name\n.endr\n"
		 "call f_keeps\n"
		 EACH_REGISTER "xor %rbp, %\\name; or %\\name, %rbx\n.endr\n"
		 EACH_VECTOR "movq %xmm\\number, %rax; xor %rbp, %rax; or %rax, %rbx\n.endr\n"
		 "mov %rbx, %rax; pop %rbp; pop %rbx; ret")
	FUNCTION("f_relative", "cmpq $-5, sink(%rip); setne %al; movzbl %al, %eax; ret")
	FUNCTION("f_branches", "test %edi, %edi; js 1f; jz 2f; mov $1, %eax; ret\n"
			       "1: mov $2, %eax; ret\n2: mov $3, %eax; ret")
	FUNCTION("f_calls", "push %rax; call f_branches; pop %rdx; inc %eax; ret")
	FUNCTION("f_calls_pointer", "push %rax; xor %edi, %edi; call *%rsi; pop %rdx; inc %eax; ret")
	FUNCTION("f_padded", "mov %edi, %eax; ret") "int3; int3\n"
	FUNCTION("f_short", "mov %edi, %eax; ret")
	FUNCTION("f_shared", "inc %edi\n.Lshared: lea 1(%rdi), %eax; ret")
	FUNCTION("joins_shared", "nop; nop; nop; nop; nop; jmp .Lshared")
	FUNCTION("f_table", "xor %eax, %eax\n1: inc %eax; dec %edi; setz %cl; movzbl %cl, %ecx\n"
			    "lea 3f(%rip), %rdx; movslq (%rdx, %rcx, 4), %rcx; add %rdx, %rcx\n"
			    "jmp *%rcx\n2: ret\n"
			    ".pushsection .rodata\n.balign 4\n3: .long 1b - 3b, 2b - 3b\n.popsection")
	".popsection\n");
/* clang-format on */

typedef int of_number(int);
of_number f_relative, f_branches, f_calls, f_padded, f_short, f_shared, joins_shared, f_table;
int f_calls_pointer(int unused, of_number *function);
long registers_changed(void);

static void entries(long rounds)
{
	while (rounds-- > 0)
		printf("%ld %d %d %d %d %d %d %d %d %d %d\n", registers_changed(), f_relative(0),
		       f_branches(-1), f_branches(0), f_calls(1), f_calls_pointer(1, f_branches),
		       f_padded(4), f_short(5), f_shared(6), joins_shared(7), f_table(8));
}

static const char *made_code;

/* Finds its caller's return address through a pointer to the stack, as a garbage collector does. */
WHOLE void f_collects(const char *const *stack_pointer)
{
	printf("%td\n", stack_pointer[-1] - made_code);
	sink += f_branches(1);
}

static void generated(long rounds)
{
	/* push %rax; mov %rdi, %rax; mov %rsp, %rdi; call *%rax; pop %rax; ret */
	static const char code[] = "\x50\x48\x89\xf8\x48\x89\xe7\xff\xd0\x58\xc3";
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	made_code = memcpy(page, code, sizeof(code));
	sink += f_branches(1);
	while (rounds-- > 0)
		((void (*)(void (*)(const char *const *)))page)(f_collects);
}

typedef double wide __attribute__((vector_size(32)));

WHOLE __attribute__((target("avx"))) wide f_wide(wide one, wide other)
{
	sink++;
	return one * other;
}

static __attribute__((target("avx"))) void wide_values(long round)
{
	wide product = f_wide((wide){ 1, 2, 3, (double)round }, (wide){ 5, 6, 7, 8 });

	printf("%g %g\n", product[0], product[3]);
}
#endif

WHOLE long double f_extended(long double one, long double other)
{
	sink++;
	return one / other;
}

WHOLE double f_variadic(int count, ...)
{
	double sum = 0;
	va_list values;

	va_start(values, count);
	while (count-- > 0)
		sum += va_arg(values, double); /* NOLINT(clang-analyzer-valist.Uninitialized) */
	va_end(values);
	return sum;
}

WHOLE long f_many(long a, long b, long c, long d, long e, long f, long on_stack, long last)
{
	errno = EDOM;
	return a + b + c + d + e + f + 100 * on_stack + 1000 * last;
}

static void values(long rounds)
{
	for (long round = 0; round < rounds; round++) {
		long sum = f_many(1, 2, 3, 4, 5, 6, round, 8);

		printf("%ld %d", sum, errno);
		printf(" %.19Lg %g\n", f_extended(round, 3),
		       f_variadic(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., (double)round));
#if defined(__x86_64__)
		if (__builtin_cpu_supports("avx"))
			wide_values(round);
#endif
	}
}

long f_odd(long steps);

WHOLE long f_even(long steps)
{
	sink++;
	return steps ? f_odd(steps - 1) : sink;
}

WHOLE long f_odd(long steps)
{
	sink++;
	return steps ? f_even(steps - 1) : -sink;
}

static void circle(long steps)
{
	printf("%ld\n", f_even(steps));
}

/* Prints the program's own functions, which the linker must have exported. */
WHOLE void f_trace(void)
{
	void *addresses[64];
	Dl_info found;

	for (int index = 0, count = backtrace(addresses, 64); index < count; index++)
		if (dladdr(addresses[index], &found) && found.dli_sname)
			puts(found.dli_sname);
}

WHOLE void *f_where(void)
{
	sink++;
	return __builtin_return_address(0);
}

WHOLE void *f_asks_where(void)
{
	sink++;
	return f_where();
}

WHOLE void f_nested(long depth)
{
	Dl_info found = { 0 };

	if (depth)
		f_nested(depth - 1);
	else
		f_trace();
	dladdr(f_asks_where(), &found);
	puts(found.dli_sname);
}

static void say(void *text)
{
	puts(text);
}

WHOLE void f_blocks(void)
{
	pthread_cleanup_push(say, "inner");
	pause();
	pthread_cleanup_pop(0);
}

WHOLE void *f_cancelled(void *unused)
{
	pthread_cleanup_push(say, "outer");
	f_blocks();
	pthread_cleanup_pop(0);
	return unused;
}

static void cancels(long count)
{
	while (count-- > 0) {
		pthread_t thread = start_thread(f_cancelled, NULL);

		pthread_cancel(thread);
		pthread_join(thread, NULL);
	}
}

static volatile sig_atomic_t signals;

WHOLE void f_handler(int number)
{
	signals += f_variadic(1, (double)number) == number;
}

static void interrupted(long count)
{
	long wrong = 0;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = f_handler }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50 }, { 0, 50 } }, NULL);
	for (long round = 0; signals < count; round++)
		wrong += f_many(1, 1, 1, 1, 1, 1, round, 0) != 6 + 100 * round ||
			 f_extended(round, 1) != round;
	printf("%ld\n", wrong);
}

static ucontext_t scheduler, *running;

WHOLE void f_yields(void)
{
	swapcontext(running, &scheduler);
	sink++;
}

WHOLE void f_fiber(int number)
{
	if (number) {
		f_yields();
		puts("one");
	} else {
		f_yields();
		puts("zero");
	}
}

/* Two fibers take turns on one stack, which is copied away in between. */
static void shared_stack(long rounds)
{
	static char stack[65536], copies[2][sizeof(stack)];
	static ucontext_t fibers[2];

	for (volatile long turn = 0; turn < 4 * rounds; turn++) {
		running = &fibers[turn % 2];
		memcpy(stack, copies[turn % 2], sizeof(stack));
		if (turn % 4 < 2) {
			getcontext(running);
			running->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
			running->uc_link = &scheduler;
			makecontext(running, (void (*)(void))f_fiber, 1, (int)(turn % 2));
		}
		swapcontext(&scheduler, running);
		memcpy(copies[turn % 2], stack, sizeof(stack));
	}
}

WHOLE void f_shallow(void)
{
	sink++;
}

/* Prints how much of a fiber's stack the thread's first patched call takes. */
static void small_stack(long unused)
{
	static char stack[16384];
	static ucontext_t fiber;
	size_t untouched = 0;

	(void)unused;
	memset(stack, '.', sizeof(stack));
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &scheduler;
	makecontext(&fiber, f_shallow, 0);
	swapcontext(&scheduler, &fiber);
	while (stack[untouched] == '.')
		untouched++;
	printf("%zu\n", sizeof(stack) - untouched);
}

/* dlopen searches the run path of its caller, which it knows by the return address. */
WHOLE void *f_opens(void)
{
	sink++;
	return dlopen("libplugin.so", RTLD_NOW);
}

static void plugins(long rounds)
{
	while (rounds-- > 0) {
		void *plugin = f_opens();

		printf("%d\n", plugin ? ((int (*)(void))dlsym(plugin, "plugin_run"))() : -1);
		if (plugin)
			dlclose(plugin);
	}
}

static volatile int is_stopping;

static void *keep_calling(void *wrong)
{
	for (long round = 0; !is_stopping; round++)
		*(long *)wrong += f_many(1, 1, 1, 1, 1, 1, round, 0) != 6 + 100 * round ||
				  f_extended(round, 1) != round;
	return NULL;
}

/* Threads run through the entries from one checkpoint to the end of the input. */
static void busy(long count)
{
	pthread_t threads[8];
	long wrong[8] = { 0 }, sum = 0;

	for (long index = 0; index < count; index++)
		threads[index] = start_thread(keep_calling, &wrong[index]);
	checkpoint();
	is_stopping = 1;
	for (long index = 0; index < count; index++) {
		pthread_join(threads[index], NULL);
		sum += wrong[index];
	}
	printf("%ld\n", sum);
}

/* Both processes call f_many that often after each checkpoint of the parent's. */
static void forks(long calls)
{
	int go[2], done[2];
	char byte = 0;

	if (pipe(go) != 0 || pipe(done) != 0)
		abort();
	for (bool is_child = fork() == 0;;) {
		if (!is_child)
			checkpoint();
		else
			close(go[1]);
		if (is_child ? read(go[0], &byte, 1) != 1 : write(go[1], &byte, 1) != 1)
			return;
		for (long call = 0; call < calls; call++)
			sink += f_many(1, 1, 1, 1, 1, 1, call, 0);
		if (is_child ? write(done[1], &byte, 1) != 1 : read(done[0], &byte, 1) != 1)
			return;
	}
}
/* NOLINTEND(misc-no-recursion, clang-diagnostic-missing-prototypes) */

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
#if defined(__x86_64__)
		{ "entries", entries },
		{ "generated", generated },
#endif
		{ "values", values },
		{ "circle", circle },
		{ "nested", f_nested },
		{ "cancels", cancels },
		{ "interrupted", interrupted },
		{ "shared_stack", shared_stack },
		{ "small_stack", small_stack },
		{ "plugins", plugins },
		{ "busy", busy },
		{ "forks", forks },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
