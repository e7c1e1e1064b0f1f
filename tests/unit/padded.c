/* SPDX-License-Identifier: MIT */
/*
 * A program that patches its own padding as the loader would, and reads its own spans. It needs
 * libc alone, so it can be cross-built and run under emulation.
 */
#include "code/patches/padding.h"
#include "observer.h"

#include <execinfo.h>
#include <sys/mman.h>

#define CALLS 5000
#define PADDED __attribute__((noinline, patchable_function_entry(7, 5)))

static volatile long sink;
static void *volatile return_address;
static int cleanups, tracebacks;

PADDED long leaf(long a, long b, long c, long d, long e, long f, long g, long h, long on_stack);
PADDED long double tail(long double one, double other);
PADDED long double outer(long double one, double other);
PADDED void traces(void);
PADDED void quits(void);

long leaf(long a, long b, long c, long d, long e, long f, long g, long h, long on_stack)
{
	return sink + a + b + c + d + e + f + g + h + 100 * on_stack;
}

long double tail(long double one, double other)
{
	return one * other + leaf(1, 1, 1, 1, 1, 1, 1, 1, (long)other);
}

long double outer(long double one, double other)
{
	sink = 0;
	return tail(one, other);
}

/* The unwinder must get through the trampoline to the caller of the caller. */
void traces(void)
{
	void *addresses[16];

	for (int count = backtrace(addresses, 16); count-- > 0;)
		tracebacks += addresses[count] == return_address;
}

static __attribute__((noinline)) void calls_traces(void)
{
	return_address = __builtin_return_address(0);
	traces();
	sink = 0;
}

void quits(void)
{
	pthread_exit(NULL);
}

static void clean_up(const int *amount)
{
	cleanups += *amount;
}

static void *run_and_quit(void *unused)
{
	__attribute__((cleanup(clean_up), unused)) int amount = 1;
	void (*volatile function)(void) = quits;

	function();
	return unused;
}

/* Appends the name that the runtime gives the function to `path`. */
static void patch(uintptr_t function, char *path)
{
	uintptr_t page = (uintptr_t)getpagesize(), first = (function - PADDING_BYTES) & -page;
	struct padding_patch made;

	if (!padding_make(&made, (uint8_t *)function - PADDING_BYTES, function,
			  spanbpf_runtime.detour_address) ||
	    mprotect((void *)first, 2 * page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		abort();
	memcpy((char *)function - PADDING_BYTES, made.way, sizeof(made.way));
	memcpy((char *)made.entry, made.on, sizeof(made.on));
	__builtin___clear_cache((char *)first, (char *)first + 2 * page);
	path += strlen(path);
	function_text(path, padding_body(&made));
}

int main(void)
{
	char nested[128] = "", quitting[32] = "", tracing[32] = "";
	const struct profile *window;
	struct observer observer;
	pthread_t thread;
	int failed = 0;

	patch((uintptr_t)outer, nested);
	nested[strlen(nested)] = '/';
	patch((uintptr_t)tail, nested);
	nested[strlen(nested)] = '/';
	patch((uintptr_t)leaf, nested);
	patch((uintptr_t)quits, quitting);
	patch((uintptr_t)traces, tracing);
	failed += outer(3, (double)(sink + 2)) != 214;
	observer_attach(&observer, span_clock_read(spanbpf_runtime.clock));
	for (int call = 0; call < CALLS; call++)
		failed += outer(3 + sink, call) != 103.L * call + 8;
	calls_traces();
	if (pthread_create(&thread, NULL, run_and_quit, NULL) != 0 ||
	    pthread_join(thread, NULL) != 0)
		return 1;
	window = observer_window(&observer, span_clock_read(spanbpf_runtime.clock));
	failed += (value_at(window, nested, METRIC_COUNT) != CALLS) +
		  (value_at(window, quitting, METRIC_COUNT) != 1) +
		  (value_at(window, tracing, METRIC_COUNT) != 1) + (window->loss_count != 0) +
		  (cleanups != 1) + (tracebacks != 1);
	observer_detach(&observer);
	printf("padded: %d failed\n", failed);
	return failed != 0;
}
