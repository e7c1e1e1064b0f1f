/* SPDX-License-Identifier: MIT */
/* A program with no spans, whose calls are known. With -DMARKED, it has a few. */
#ifndef MARKED
#define SPANBPF_DISABLE
#endif
#include "subject.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <ucontext.h>

#if defined(__clang__)
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif
#define MILLI 1000000L

volatile long sink;

/* NOLINTBEGIN(misc-no-recursion, clang-diagnostic-missing-prototypes) */
WHOLE void f_leaf(void)
{
	sink++;
}

WHOLE void f_pair(void)
{
	f_leaf();
	f_leaf();
	sink++;
}

WHOLE void f_recurse(long depth)
{
	if (depth > 1)
		f_recurse(depth - 1);
	sink++;
}

WHOLE void f_tail(void)
{
	sink++;
	f_pair();
}

WHOLE void f_nap(void)
{
	usleep(20000);
}

WHOLE void f_indirect(void (*next)(void))
{
	next();
}

/* Its first instruction is the head of its loop. */
WHOLE void f_loop(volatile long *count)
{
	while (--*count > 0)
		;
}

WHOLE long f_switch(long number)
{
	switch (number % 6) {
	case 0:
		return sink;
	case 1:
		return sink * 3;
	case 2:
		return sink ^ 5;
	case 3:
		return -sink;
	case 4:
		return sink << 2;
	default:
		return sink = 7;
	}
}

static void calls(long rounds)
{
	for (long round = 0; round < rounds; round++) {
		volatile long count = 5;

		f_pair();
		f_recurse(3);
		f_tail();
		f_indirect(f_tail);
		f_loop(&count);
		sink += f_switch(round);
	}
	printf("%ld\n", sink);
}

static void in_steps(long rounds)
{
	for (;;) {
		checkpoint();
		calls(rounds);
		fflush(stdout);
	}
}

static void *in_steps_alone(void *rounds)
{
	in_steps((long)rounds);
	return NULL;
}

static void leader_exits(long rounds)
{
	checkpoint();
	start_thread(in_steps_alone, (void *)rounds);
	pthread_exit(NULL);
}

static void naps(long count)
{
	while (count-- > 0) {
		f_nap();
		usleep(20000);
	}
}

/* No reading of the code can tell where these calls return to. */
static void naps_by_pointer(long count)
{
	void (*volatile nap)(void) = f_nap;

	while (count-- > 0) {
		nap();
		usleep(20000);
	}
}

static jmp_buf landing;

WHOLE void f_jump(long depth)
{
	if (depth > 1)
		f_jump(depth - 1);
	if (sink >= 0)
		longjmp(landing, 1);
}

WHOLE void f_land(void)
{
	if (!setjmp(landing))
		f_jump(2);
	f_leaf();
	sink++;
}

static void jumps(long count)
{
	while (count-- > 0)
		f_land();
}

WHOLE void f_exit(void)
{
	if (sink >= 0)
		pthread_exit(NULL);
}

WHOLE void *f_thread(void *unused)
{
	f_exit();
	sink++;
	return unused;
}

static void thread_exits(long count)
{
	while (count-- > 0)
		pthread_join(start_thread(f_thread, NULL), NULL);
}

static ucontext_t main_context, fiber_context;

WHOLE void f_yield(ucontext_t *from, ucontext_t *to)
{
	swapcontext(from, to);
	sink++;
}

WHOLE void f_fiber(void)
{
	for (;;)
		f_yield(&fiber_context, &main_context);
}

WHOLE void f_trace(void)
{
	void *addresses[64];

	printf("%d\n", backtrace(addresses, 64));
}

static void switches_stacks(long count)
{
	static char stack[65536];

	getcontext(&fiber_context);
	fiber_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&fiber_context, f_fiber, 0);
	while (count-- > 0)
		f_yield(&main_context, &fiber_context);
	f_trace();
	printf("%ld\n", sink);
}

WHOLE void f_work(long steps)
{
	for (long step = 0, value = 1; step < steps; step++)
		sink = value = value * value + step;
}

WHOLE void f_parent(long children)
{
	f_work(4000000);
	while (children-- > 0)
		f_leaf();
	sink++;
}

static void parent(long children)
{
	f_parent(children);
	sink++;
}

WHOLE void f_marked(void)
{
	SPANBPF_LABEL("key", "value");
	SPANBPF_SPAN("inner");
	uint64_t start = SPANBPF_NOW();

	f_nap();
	SPANBPF_RECORD("queued", start);
}

static void mixed(long count)
{
	while (count-- > 0) {
		SPANBPF_SPAN("outer");
		f_marked();
	}
}

WHOLE void f_burn(long nanos)
{
	struct timespec start, now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		f_work(200000);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000 * MILLI + now.tv_nsec - start.tv_nsec < nanos);
}

static int compare_slowly(const void *first, const void *second)
{
	f_burn(300 * MILLI);
	return *(const int *)first - *(const int *)second;
}

WHOLE void f_sort(void)
{
	int numbers[] = { 2, 1 };

	qsort(numbers, 2, sizeof(*numbers), compare_slowly);
	sink += numbers[0];
}

WHOLE void f_deep(long depth)
{
	volatile char room[1024];

	room[0] = 1;
	if (depth)
		f_deep(depth - 1);
	else
		f_burn(100 * MILLI);
	sink += room[0];
}

static void burns(long unused)
{
	(void)unused;
	{
		SPANBPF_SPAN("sorting");
		f_sort();
	}
	f_burn(100 * MILLI);
	sink++;
}

static void for_ever(long unused)
{
	(void)unused;
	checkpoint();
	for (;;)
		spin(MILLI);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

WHOLE void *f_take_lock(void *unused)
{
	SPANBPF_SPAN("request");
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return unused;
}

static void held_up(long naps)
{
	pthread_t thread;

	pthread_mutex_lock(&lock);
	thread = start_thread(f_take_lock, NULL);
	if (!naps)
		checkpoint();
	while (naps-- > 0)
		f_nap();
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
}

/* The library is named by PLUGIN. */
static void plugin(long calls)
{
	void (*run)(void);

	checkpoint();
	run = (void (*)(void))dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "plugin_run");
	checkpoint();
	while (calls-- > 0)
		run();
	checkpoint();
}
WHOLE void bump(void)
{
	sink++;
}

WHOLE void f_commit(void)
{
	sink++;
	bump();
}

/* Its frame covers the place of an earlier call's return address, and does not write there. */
WHOLE void execute(void)
{
	volatile char padding[256];

	padding[0] = 0;
	f_leaf();
	sink += padding[0];
}

/* One site calls a function that ends in a jump, and then another, through the same pointer. */
static void dispatch(long rounds)
{
	static void (*volatile steps[])(void) = { f_commit, execute };

	while (rounds-- > 0) {
		for (volatile int step = 0; step < 2; step++)
			steps[step]();
		execute();
	}
}
/* NOLINTEND(misc-no-recursion, clang-diagnostic-missing-prototypes) */

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "calls", calls },
		{ "in_steps", in_steps },
		{ "leader_exits", leader_exits },
		{ "recurse", f_recurse },
		{ "naps", naps },
		{ "naps_by_pointer", naps_by_pointer },
		{ "jumps", jumps },
		{ "thread_exits", thread_exits },
		{ "switches_stacks", switches_stacks },
		{ "parent", parent },
		{ "mixed", mixed },
		{ "burns", burns },
		{ "deep", f_deep },
		{ "for_ever", for_ever },
		{ "held_up", held_up },
		{ "plugin", plugin },
		{ "dispatch", dispatch },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
