/* SPDX-License-Identifier: MIT */
/* --timing sampled: the real runtime and reader, on a clock that the test moves. */
#include "observer.h"
#include "profile/estimate.h"
#include "runtime/calls/terms.h"
#include "unit.h"

#include <math.h>

#define SECOND 2500000000ULL /* in cycles, as the runtime reckons */
#define MILLI 2500000ULL
#define PAUSE (20 * MILLI)

static uint64_t clock_now = SECOND, truth, seed = 1;
static struct observer observer;
/* At this read of the clock, a sibling takes the thread's CPU for a while. */
static uint64_t reads_until_pause;
static bool pauses_after_read;

uint64_t spanbpf_test_clock(bool advance);

uint64_t spanbpf_test_clock(bool advance)
{
	uint64_t before = clock_now;

	(void)advance;
	if (!reads_until_pause || --reads_until_pause)
		return clock_now;
	clock_now += PAUSE;
	spanbpf_ring_own_doorbell();
	return pauses_after_read ? before : clock_now;
}

static void allow_sampling(bool allows)
{
	observer_lease()->flags = allows ? LEASE_ALLOWS_SAMPLING : 0;
	observer_announce();
}

static int attach(void **state)
{
	(void)state;
	clock_now += 100 * SECOND;
	spanbpf_runtime.cycles_per_milli = MILLI;
	observer_attach(&observer, clock_now);
	allow_sampling(true);
	truth = 0;
	return 0;
}

static int detach(void **state)
{
	(void)state;
	observer_detach(&observer);
	return 0;
}

/* Each test has paths of its own, as a node remembers how it has been used. */
#define CALL(name, cycles)                  \
	do {                                \
		SPANBPF_SPAN(name);         \
		uint64_t length = (cycles); \
                                            \
		clock_now += length;        \
		truth += length;            \
	} while (0)

#define FOR_CYCLES(cycles) \
	for (uint64_t end = clock_now + (cycles), call = 0; clock_now < end; calls++, call++)

static const struct path *checked(const char *name, uint64_t calls)
{
	const struct path *path = path_at(observer_window(&observer, clock_now), name);
	double binned = 0;

	for (size_t bin = 0; bin < path->histogram.count; bin++)
		binned += path->histogram.bins[bin].calls;
	assert_int_equal(path->values[METRIC_COUNT], calls);
	assert_int_equal(binned, calls);
	return path;
}

static double miss_of(const struct path *path)
{
	return fabs((double)path->values[METRIC_TOTAL] - (double)truth);
}

static double untimed_share(const struct path *path)
{
	return (double)(path->values[METRIC_UNTIMED] / path->values[METRIC_COUNT]);
}

TEST(steady_calls_are_counted_exactly_in_every_window_and_timed_within_the_budget)
{
	for (int window = 0; window < 5; window++) {
		const struct path *path;
		uint64_t calls = truth = 0;

		FOR_CYCLES(SECOND / 10)
			CALL("steady", 250);
		path = checked("steady", calls);
		assert_true(miss_of(path) < 1 && path->values[METRIC_ERROR] == 0);
		/* 1% of the time, at 75 ns each, is one call of 100 ns in 75. */
		assert_true(window == 0 || fabs(1 / (1 - untimed_share(path)) - 75) < 8);
		assert_false(estimate_is_doubtful(path, 1));
	}
}

TEST(a_burst_is_sampled_within_milliseconds_when_new_and_after_a_rest)
{
	for (int burst = 0; burst < 3; burst++) {
		uint64_t calls = 0;

		clock_now += SECOND;
		allow_sampling(true);
		FOR_CYCLES(15 * MILLI)
			CALL("burst", 100);
		/* The first rest may have been a stall, until the second is seen to be none. */
		assert_int_equal(untimed_share(checked("burst", calls)) > 0.75, burst != 1);
	}
}

TEST(no_period_of_the_work_is_aliased_and_the_error_covers_the_truth)
{
	static const uint64_t periods[] = { 2, 3, 4, 8, 10, 25, 38, 64, 75, 76, 128 };

	for (size_t index = 0; index < sizeof(periods) / sizeof(*periods); index++) {
		const struct path *path;
		uint64_t calls = truth = 0;

		allow_sampling(true);
		FOR_CYCLES(SECOND / 2)
			CALL("periodic", call % periods[index] ? 200 : 2000);
		path = checked("periodic", calls);
		assert_true(untimed_share(path) > 0.85 && miss_of(path) < 0.02 * truth);
		assert_true(miss_of(path) < 4 * path->values[METRIC_ERROR]);
	}
}

TEST(the_standard_error_is_the_size_of_the_misses_and_percentiles_hold)
{
	const int windows = 60;
	double squares = 0;

	for (int window = -1; window < windows; window++) {
		const struct path *path;
		uint64_t calls = truth = 0;

		allow_sampling(true);
		FOR_CYCLES(SECOND / 20)
			CALL("bimodal", random_below(&seed, 20) ? 200 : 4000);
		path = checked("bimodal", calls);
		squares +=
			window < 0 ? 0 : pow(miss_of(path) / (double)path->values[METRIC_ERROR], 2);
		assert_in_range(path_percentile(path, PERCENTILE_90), 185, 215);
		assert_in_range(path_percentile(path, PERCENTILE_99), 3700, 4000);
	}
	assert_true(squares / windows > 0.5 && squares / windows < 1.6);
}

TEST(a_heavy_tail_is_covered_or_the_error_is_said_to_be_doubtful)
{
	int sampled = 0;

	for (int window = 0; window < 200; window++) {
		const struct path *path;
		uint64_t calls = truth = 0;

		allow_sampling(true);
		FOR_CYCLES(SECOND / 20)
			CALL("pareto",
			     (uint64_t)(100 *
					pow((double)(1 + random_below(&seed, 1 << 30)) / (1 << 30),
					    -1 / 1.5)));
		path = checked("pareto", calls);
		sampled += path_is_sampled(path);
		assert_true(estimate_is_doubtful(path, 1) ||
			    miss_of(path) <= 3 * path->values[METRIC_ERROR] + 1);
	}
	assert_true(sampled > 100);
}

TEST(long_calls_rare_calls_and_waits_are_all_timed)
{
	const struct profile *window;
	uint64_t calls = 0;

	FOR_CYCLES(SECOND / 2) {
		CALL("long", 8000);
		if (call % 400 == 0)
			CALL("rare", 100);
		for (int each = 0; each < 10; each++) {
			CALL("hot", 100);
			SPANBPF_WAIT("wait");
		}
	}
	window = observer_window(&observer, clock_now);
	for (size_t index = 1; index < window->path_count; index++)
		assert_int_equal(path_is_sampled(&window->paths[index]),
				 strcmp(window->paths[index].name, "hot") == 0);
}

/* 36 stalls of 5 ms, none in the first tenth of a second. */
TEST(after_one_stall_in_an_untimed_call_the_rest_are_all_timed)
{
	const struct path *path;
	uint64_t calls = 0, stalls = 0;

	FOR_CYCLES(SECOND / 10)
		CALL("stalls", 250);
	for (; stalls < 36; stalls++)
		FOR_CYCLES(50 * MILLI)
			CALL("stalls", call == 1000 ? 5 * MILLI : 250);
	path = checked("stalls", calls);
	assert_int_equal(path->values[METRIC_MAX], 5 * MILLI);
	assert_int_equal(quantity_round((truth - path->values[METRIC_TOTAL]) / MILLI), 5);
	assert_int_equal(quantity_round(path->values[METRIC_GAPS] / MILLI), 5);
}

TEST(a_stall_that_was_never_timed_makes_the_error_doubtful)
{
	const struct path *path;
	uint64_t calls = 0;

	FOR_CYCLES(SECOND / 2)
		CALL("once", call == 2000000 ? 100 * MILLI : 250);
	path = checked("once", calls);
	assert_true(miss_of(path) > 99 * MILLI && estimate_is_doubtful(path, 1));
}

TEST(sleeps_outside_the_span_are_not_taken_for_stalls)
{
	const struct path *path;
	uint64_t calls = 0;

	FOR_CYCLES(SECOND) {
		CALL("batch", 250);
		clock_now += call % 50000 ? 0 : 5 * MILLI;
	}
	path = checked("batch", calls);
	assert_true(untimed_share(path) > 0.9 && miss_of(path) < 1 &&
		    !estimate_is_doubtful(path, 1));
}

TEST(a_sibling_may_take_the_cpu_at_any_point_of_a_timed_call)
{
	for (uint64_t point = 0; point < 24; point++) {
		const struct path *path;
		uint64_t calls = 0;

		allow_sampling(true);
		FOR_CYCLES(2 * PAUSE) {
			CALL("shares", 250);
			if (point && call == 1000)
				reads_until_pause = (point + 1) / 2;
		}
		pauses_after_read = point % 2;
		path = checked("shares", calls);
		assert_true(!point ||
			    (untimed_share(path) > 0.95 && path->values[METRIC_GAPS] == 0));
	}
}

static void *work_briefly(void *calls_address)
{
	uint64_t calls = 0;

	FOR_CYCLES(10 * MILLI)
		CALL("brief", 250);
	*(uint64_t *)calls_address += calls;
	return NULL;
}

TEST(a_thread_samples_at_once_in_the_arena_of_one_that_has_exited)
{
	uint64_t calls = 0;

	for (int count = 0; count < 20; count++) {
		pthread_t thread;

		assert_int_equal(pthread_create(&thread, NULL, work_briefly, &calls), 0);
		pthread_join(thread, NULL);
	}
	assert_true(untimed_share(checked("brief", calls)) > 0.95);
}

TEST(an_untimed_call_that_runs_long_around_others_is_timed_from_then)
{
	const struct profile *window;
	uint64_t calls = 0;

	FOR_CYCLES(SECOND / 4) {
		SPANBPF_SPAN("outer");
		for (int each = call == 2000000 ? 500000 : 1; each > 0; each--)
			CALL("inner", 250);
	}
	window = observer_window(&observer, clock_now);
	assert_true(miss_of(path_at(window, "outer")) < 0.001 * truth);
	assert_int_equal(value_at(window, "outer/inner", METRIC_COUNT), calls + 499999);
	assert_int_equal(value_at(window, "outer", METRIC_NET),
			 value_at(window, "outer", METRIC_EXCLUSIVE) +
				 value_at(window, "outer/inner", METRIC_NET));
}

static void hang_in(const struct path *(*meanwhile)(void), const struct path **seen)
{
	SPANBPF_SPAN("hangs");
	clock_now += 250;
	if (meanwhile && !*seen && (((struct arena_node *)spanbpf_top[-1].node)->untimed & 1))
		*seen = meanwhile();
}

static const struct path *look_twice(void)
{
	observer_window(&observer, clock_now);
	clock_now += SECOND;
	return path_at(observer_window(&observer, clock_now), "hangs");
}

TEST(an_untimed_call_that_hangs_is_open_and_gains_time)
{
	const struct path *path = NULL;

	while (!path)
		hang_in(look_twice, &path);
	assert_true(path->values[METRIC_OPEN] == 1 && path->values[METRIC_TOTAL] == SECOND);
	assert_int_equal(path->notes->open.calls[0].duration_nanos, SECOND);
}

TEST(when_sampling_is_withdrawn_the_very_next_call_is_timed)
{
	const struct path *path;
	uint64_t calls = 0;

	FOR_CYCLES(SECOND / 10)
		CALL("withdrawn", 25);
	allow_sampling(false);
	observer_ring();
	observer_find_arenas(&observer);
	observer_check(&observer,
		       capture_take_back_grants(&observer.arenas->capture, &observer.arenas->view,
						clock_now, &observer.error));
	assert_true(path_is_sampled(checked("withdrawn", calls)));
	calls = truth = 0;
	FOR_CYCLES(MILLI)
		CALL("withdrawn", 100 + call % 7);
	path = checked("withdrawn", calls);
	assert_true(!path_is_sampled(path) && miss_of(path) == 0);
}

static __attribute__((noinline)) void jump_from_span(jmp_buf back, bool jumps)
{
	SPANBPF_SPAN("left");
	CALL("leaf", 100);
	if (jumps)
		longjmp(back, 1); /* NOLINT(cert-err52-cpp) */
}

static __attribute__((noinline)) void jump_and_go_on(bool jumps)
{
	jmp_buf back;

	SPANBPF_SPAN("jumper");
	if (!setjmp(back)) /* NOLINT(cert-err52-cpp) */
		jump_from_span(back, jumps);
	CALL("leaf", 100);
}

TEST(longjmp_out_of_untimed_calls_leaves_the_counts_right)
{
	const struct profile *window;
	uint64_t calls = 0;

	FOR_CYCLES(SECOND / 10)
		jump_and_go_on(call % 1000 == 999);
	window = observer_window(&observer, clock_now);
	assert_true(path_is_sampled(path_at(window, "jumper/left")));
	for (const char **name = (const char *[]){ "jumper", "jumper/left", "jumper/left/leaf",
						   "jumper/leaf", NULL };
	     *name; name++)
		assert_int_equal(value_at(window, *name, METRIC_COUNT), calls);
	assert_int_equal(window->losses[0].count, calls / 1000);
}

#define ATTACHED(name) cmocka_unit_test_setup_teardown(name, attach, detach)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ATTACHED(
			steady_calls_are_counted_exactly_in_every_window_and_timed_within_the_budget),
		ATTACHED(a_burst_is_sampled_within_milliseconds_when_new_and_after_a_rest),
		ATTACHED(no_period_of_the_work_is_aliased_and_the_error_covers_the_truth),
		ATTACHED(the_standard_error_is_the_size_of_the_misses_and_percentiles_hold),
		ATTACHED(a_heavy_tail_is_covered_or_the_error_is_said_to_be_doubtful),
		ATTACHED(long_calls_rare_calls_and_waits_are_all_timed),
		ATTACHED(after_one_stall_in_an_untimed_call_the_rest_are_all_timed),
		ATTACHED(a_stall_that_was_never_timed_makes_the_error_doubtful),
		ATTACHED(sleeps_outside_the_span_are_not_taken_for_stalls),
		ATTACHED(a_sibling_may_take_the_cpu_at_any_point_of_a_timed_call),
		ATTACHED(a_thread_samples_at_once_in_the_arena_of_one_that_has_exited),
		ATTACHED(an_untimed_call_that_runs_long_around_others_is_timed_from_then),
		ATTACHED(an_untimed_call_that_hangs_is_open_and_gains_time),
		ATTACHED(when_sampling_is_withdrawn_the_very_next_call_is_timed),
		ATTACHED(longjmp_out_of_untimed_calls_leaves_the_counts_right),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
