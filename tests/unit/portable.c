/* SPDX-License-Identifier: MIT */
/*
 * The runtime on the machine's own cycle counter, read while threads run. It needs libc alone,
 * so it can be cross-built and run under emulation.
 */
#include "observer.h"
#include "os/timebase.h"

#include <ucontext.h>

#define THREADS 4
#define CALLS_EACH 200000L
#define NAP_NANOS (50 * NANOS_PER_MILLI)

static int running = THREADS;

static void *work(void *unused)
{
	for (int call = 0; call < CALLS_EACH; call++) {
		SPANBPF_SPAN("outer");
		SPANBPF_SPAN_DYNAMIC(call % 4 ? "often" : "seldom");
	}
	/* Release: pairs with the acquire in main, so its last window has every call. */
	__atomic_fetch_sub(&running, 1, __ATOMIC_RELEASE);
	return unused;
}

static ucontext_t fiber, scheduler;
static struct spanbpf_fiber fiber_spans;

/* A compiler may keep the first thread's pointer in a register across the switch. */
static void migrate(void)
{
	SPANBPF_SPAN("fiber");
	swapcontext(&fiber, &scheduler);
	SPANBPF_SPAN("moved");
	swapcontext(&fiber, &scheduler);
}

static void *run_fiber(void *unused)
{
	SPANBPF_RESUME(&fiber_spans);
	swapcontext(&scheduler, &fiber);
	SPANBPF_SUSPEND(&fiber_spans);
	return unused;
}

/* While idle, when the header does all the work. It leaves both spans open. */
static bool start_fiber(void)
{
	static char stack[1 << 18];
	pthread_t thread;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &scheduler;
	makecontext(&fiber, migrate, 0);
	run_fiber(NULL);
	return pthread_create(&thread, NULL, run_fiber, NULL) == 0 &&
	       pthread_join(thread, NULL) == 0;
}

static int expect(const char *what, int64_t value, int64_t least, int64_t most)
{
	if (value >= least && value <= most)
		return 0;
	printf("%s is %lld, not %lld to %lld\n", what, (long long)value, (long long)least,
	       (long long)most);
	return 1;
}

int main(void)
{
	int64_t often = 0, seldom = 0, longest;
	const struct profile *window;
	struct observer observer;
	struct timebase timebase;
	struct instant now;
	pthread_t thread;
	int failed = 0;

	timebase_start(&timebase);
	SPANBPF_SPAN("main");
	if (!start_fiber())
		return 1;
	observer_attach(&observer, span_clock_read(spanbpf_runtime.clock));
	for (int index = 0; index < THREADS; index++)
		if (pthread_create(&thread, NULL, work, NULL) != 0 || pthread_detach(thread) != 0)
			return 1;
	for (bool last = false; !last;) {
		last = __atomic_load_n(&running, __ATOMIC_ACQUIRE) == 0;
		window = observer_window(&observer, span_clock_read(spanbpf_runtime.clock));
		often += value_at(window, "outer/often", METRIC_COUNT);
		seldom += value_at(window, "outer/seldom", METRIC_COUNT);
	}
	longest = -clock_nanos(CLOCK_MONOTONIC);
	{
		SPANBPF_SPAN("nap");
		usleep(NAP_NANOS / 1000);
	}
	longest += clock_nanos(CLOCK_MONOTONIC);
	run_fiber(NULL);
	now = instant_now();
	timebase_refine(&timebase, &now);
	observer.cycles_per_nano = timebase.cycles_per_nano[spanbpf_runtime.clock];
	window = observer_window(&observer, now.cycles[spanbpf_runtime.clock]);
	failed +=
		expect("often", often, THREADS * CALLS_EACH / 4 * 3, THREADS * CALLS_EACH / 4 * 3);
	failed += expect("seldom", seldom, THREADS * CALLS_EACH / 4, THREADS * CALLS_EACH / 4);
	failed += expect("nap", value_at(window, "main/nap", METRIC_TOTAL), NAP_NANOS * 99 / 100,
			 longest * 101 / 100);
	failed += expect("moved", value_at(window, "main/fiber/moved", METRIC_COUNT), 1, 1);
	observer_detach(&observer);
	printf("portable: %d passed, %d failed\n", 4 - failed, failed);
	return failed;
}
