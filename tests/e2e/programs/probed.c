/* SPDX-License-Identifier: MIT */
/* A program with USDT probes of its own, made by SystemTap's header, and none of spanbpf's. */
#define _SDT_HAS_SEMAPHORES                                                   \
	1 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) \
	   */
#include "subject.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#define SEMAPHORE(name) \
	volatile unsigned short app_##name##_semaphore __attribute__((section(".probes")))
#define FUNCTION __attribute__((noinline))

SEMAPHORE(start);
SEMAPHORE(done);
SEMAPHORE(fail);
SEMAPHORE(step__start);
SEMAPHORE(step__done);
SEMAPHORE(odd);

long table[4] = { 10, -20, 30, 40 };
const char *current = "none";
static jmp_buf recovery;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void f_handle(const char *name, int number);

/* Like a real one, it fires its first probe only while someone listens. */
FUNCTION void f_handle(const char *name, int number)
{
	if (app_start_semaphore)
		DTRACE_PROBE2(app, start, name, number);
	DTRACE_PROBE(app, step__start);
	{
		SPANBPF_SPAN("marked");
	}
	DTRACE_PROBE(app, step__done);
	DTRACE_PROBE(app, done);
}

static void requests(long count)
{
	for (long index = 0; index < count; index++) {
		f_handle("get", -1);
		/* A second site of the same probes. */
		DTRACE_PROBE2(app, start, "put", 7);
		DTRACE_PROBE(app, done);
	}
}

static void in_steps(long count)
{
	for (;;) {
		checkpoint();
		requests(count);
		dprintf(STDOUT_FILENO, "%d\n", app_start_semaphore);
	}
}

static void in_the_middle(long count)
{
	DTRACE_PROBE2(app, start, "early", 0);
	checkpoint();
	DTRACE_PROBE(app, done);
	requests(count);
}

static FUNCTION void fail_by_jump(void)
{
	DTRACE_PROBE(app, step__start);
	longjmp(recovery, 1);
}

/* Of each four, one ends well, one ends in its other probe, and two reach no end. */
static void errors(long count)
{
	for (volatile long index = 0; index <= 4 * count; index++) {
		DTRACE_PROBE2(app, start, "get", 0);
		if (index % 4 == 0)
			DTRACE_PROBE(app, done);
		else if (index % 4 == 1)
			DTRACE_PROBE(app, fail);
		else if (index % 4 == 2 && !setjmp(recovery))
			fail_by_jump();
	}
}

static void crossed(long count)
{
	while (count--) {
		DTRACE_PROBE2(app, start, "get", 0);
		DTRACE_PROBE(app, step__start);
		DTRACE_PROBE(app, done);
		DTRACE_PROBE(app, step__done);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FUNCTION void recurse(long depth)
{
	DTRACE_PROBE2(app, start, "get", 0);
	if (depth > 1)
		recurse(depth - 1);
	DTRACE_PROBE(app, done);
}

/* As in an interpreter, the inner calls start at the same depth of the stack. */
static void interpret(long count)
{
	while (count--) {
		for (volatile int level = 0; level < 2; level++)
			DTRACE_PROBE2(app, start, "get", 0);
		for (volatile int level = 0; level < 2; level++)
			DTRACE_PROBE(app, done);
	}
}

static void flood(long count)
{
	for (long index = 0; index < count; index++)
		f_handle("get", (int)index);
}

/* Each line of the input is a name, in which a vertical tab stands for a new line. */
static void lines(long unused)
{
	static char line[8192];

	(void)unused;
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		for (char *tab; (tab = strchr(line, '\v'));)
			*tab = '\n';
		f_handle(line, 0);
	}
}

/* The first text crosses two pages that have never been touched. */
static void absent(long unused)
{
	int file = memfd_create("text", 0);
	char *text;

	(void)unused;
	if (pwrite(file, "far away", 9, 4092) != 9)
		abort();
	text = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, file, 0);
	madvise(text, 8192, MADV_RANDOM);
	f_handle(text + 4092, 0);
	f_handle(NULL, 0);
}

#if defined(__x86_64__)
#define ODD(operand)                                                     \
	do {                                                             \
		__asm__ __volatile__(STAP_PROBE_ASM(app, odd, operand)   \
				     :                                   \
				     : "a"(0x1234L), "b"(table), "c"(2L) \
				     : "memory");                        \
		DTRACE_PROBE(app, done);                                 \
	} while (0)

/* clang-format off */
static void operands(long unused)
{
	(void)unused;
	ODD(8@%%rax); ODD(1@%%al); ODD(1@%%ah); ODD(-4@$-5); ODD(8@$0x100);
	ODD(8@(%%rbx)); ODD(-8@8(%%rbx)); ODD(8@8(%%rbx,%%rcx,8)); ODD(1@8(%%rbx));
	ODD(8@16+table(%%rip)); ODD(-2@table+14(%%rip));
	ODD(8@%%fs:16); ODD(8@nowhere(%%rip));
}
/* clang-format on */
#else
static void operands(long unused)
{
	(void)unused;
}
#endif

static void forks(long count)
{
	checkpoint();
	while (count--) {
		if (fork() == 0) {
			requests(1);
			_exit(0);
		}
		wait(NULL);
	}
}

static void forks_and_stays(long count)
{
	forks(count);
	checkpoint();
}

static void *forks_in_thread(void *count)
{
	forks(*(long *)count);
	return NULL;
}

static void thread_forks(long count)
{
	pthread_join(start_thread(forks_in_thread, &count), NULL);
}

/* The child lives long enough to get probes of its own, and then has a child too. */
static void lineage(long count)
{
	checkpoint();
	if (fork() == 0) {
		for (long index = 0; index < count; index++, usleep(5000))
			requests(1);
		if (fork() == 0)
			requests(1);
		wait(NULL);
		_exit(0);
	}
	wait(NULL);
}

static void *hold(void *unused)
{
	for (;; usleep(20000)) {
		DTRACE_PROBE2(app, start, "vacuum", 0);
		pthread_mutex_lock(&lock);
		usleep(6000);
		pthread_mutex_unlock(&lock);
		DTRACE_PROBE(app, done);
	}
	return unused;
}

void f_lock(void), f_serve(void);

FUNCTION void f_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	__asm__ __volatile__("");
}

FUNCTION void f_serve(void)
{
	spin(200000);
	f_lock();
	__asm__ __volatile__("");
}

static void convoy(long count)
{
	start_thread(hold, NULL);
	while (count--)
		f_serve();
}

/* The first pair fires without pause, and the second a hundred times a second. */
static void hot(long count)
{
	while (count--) {
		for (long end = now_nanos() + 10000000; now_nanos() < end;) {
			DTRACE_PROBE(app, step__start);
			DTRACE_PROBE(app, step__done);
		}
		DTRACE_PROBE2(app, start, "get", 0);
		DTRACE_PROBE(app, done);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "requests", requests },
		{ "in_steps", in_steps },
		{ "in_the_middle", in_the_middle },
		{ "errors", errors },
		{ "crossed", crossed },
		{ "recurse", recurse },
		{ "interpret", interpret },
		{ "flood", flood },
		{ "lines", lines },
		{ "absent", absent },
		{ "operands", operands },
		{ "forks", forks },
		{ "forks_and_stays", forks_and_stays },
		{ "thread_forks", thread_forks },
		{ "lineage", lineage },
		{ "convoy", convoy },
		{ "hot", hot },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
