/* SPDX-License-Identifier: MIT */
/* Reconciling the runtime's counts with the kernel's, and finishing a window. */
#include "collect/counters/ledger.h"
#include "unit.h"

static struct accumulator *accumulator;
static struct profile *window;
static struct ledger *ledger;
static struct runtime_calls so_far;
static struct error error;

static void start(bool every_event)
{
	accumulator = accumulator_new(false, &error);
	ledger = ledger_new(every_event, &error);
	window = accumulator_window(accumulator);
	so_far = (struct runtime_calls){ 0 };
	assert_int_equal(accumulator_child(accumulator, 0, "span", 4, PATH_SPAN, &error), 1);
	assert_int_equal(ledger_add_entry(ledger, window->paths[1].key, 1, &error), 1);
}

static int finish(void **state)
{
	(void)state;
	ledger_free(ledger);
	accumulator_free(accumulator);
	return 0;
}

/* One window with one snapshot, given the totals so far. Returns the mismatch that it reports. */
static int64_t snapshot(uint64_t in_kernel, uint64_t calls, uint64_t reported, uint64_t in_traps)
{
	struct kernel_count count = { window->paths[1].key, in_kernel };

	accumulator_next_window(accumulator);
	accumulator_begin_snapshot(accumulator);
	ledger_begin_snapshot(ledger);
	ledger_add_calls(ledger, 1,
			 (struct runtime_calls){ .counted = calls - so_far.counted,
						 .reported = reported - so_far.reported });
	so_far = (struct runtime_calls){ .counted = calls, .reported = reported };
	ledger_add_calls_in_traps(ledger, in_traps);
	assert_int_equal(ledger_reconcile(ledger, &count, 1, accumulator, &error), 0);
	return window->loss_count ? (int64_t)window->losses[0].count : 0;
}

static int64_t kernel_count(void)
{
	return (int64_t)window->paths[1].values[METRIC_KERNEL_COUNT];
}

TEST(batch_in_hand_is_no_mismatch)
{
	start(false);
	assert_int_equal(snapshot(60, 100, 80, 0), 0);
	assert_int_equal(kernel_count(), 60);
	assert_int_equal(snapshot(80, 100, 80, 0), 0);
	assert_int_equal(kernel_count(), 20);
}

TEST(shortfall_that_outlasts_a_snapshot_is_reported_once)
{
	start(false);
	assert_int_equal(snapshot(60, 100, 80, 0), 0);
	assert_int_equal(snapshot(70, 100, 80, 0), 10);
	assert_string_equal(window->losses[0].cause, "kernelMismatch");
	assert_int_equal(snapshot(70, 100, 80, 0), 0);
}

TEST(calls_that_the_map_had_no_room_for_are_no_mismatch)
{
	start(false);
	assert_int_equal(snapshot(60, 100, 80, 0), 0);
	ledger_add_lost_calls(ledger, 7);
	assert_int_equal(snapshot(70, 100, 80, 0), 80 - 70 - 7);
}

TEST(thread_stopped_inside_a_trap_is_excused)
{
	start(false);
	assert_int_equal(snapshot(60, 100, 80, 20), 0);
	assert_int_equal(snapshot(60, 100, 80, 20), 0);
}

TEST(kernel_ahead_of_the_runtime_is_reported)
{
	start(false);
	assert_int_equal(snapshot(103, 100, 100, 0), 3);
}

TEST(calls_from_before_the_attach_are_not_shown)
{
	start(false);
	ledger_add_calls(ledger, 1, (struct runtime_calls){ .earlier = 500 });
	assert_int_equal(snapshot(0, 10, 0, 0), 0);
	assert_int_equal(kernel_count(), 0);
	assert_int_equal(snapshot(530, 30, 530, 0), 0);
	assert_int_equal(kernel_count(), 30);
}

TEST(every_event_owes_every_call)
{
	start(true);
	assert_int_equal(snapshot(99, 100, 0, 0), 0);
	assert_int_equal(snapshot(99, 100, 0, 0), 1);
}

TEST(path_that_only_the_kernel_has_is_reported)
{
	start(true);
	assert_int_equal(ledger_reconcile(ledger, &(struct kernel_count){ 12345, 7 }, 1,
					  accumulator, &error),
			 0);
	assert_int_equal(window->loss_count, 1);
	assert_int_equal(window->losses[0].count, 7);
}

TEST(blocked_time_that_comes_a_window_early_is_not_lost)
{
	struct path *path;

	start(false);
	window->metrics |= METRICS_SCHED;
	path = &window->paths[1];
	*path_column(path, METRIC_TOTAL) = 100;
	*path_column(path, METRIC_BLOCKED) = 130;
	assert_int_equal(accumulator_finish_window(accumulator, &error), 0);
	assert_int_equal(*path_column(path, METRIC_BLOCKED), 100);
	accumulator_next_window(accumulator);
	*path_column(path, METRIC_TOTAL) = 100;
	*path_column(path, METRIC_BLOCKED) = 50;
	assert_int_equal(accumulator_finish_window(accumulator, &error), 0);
	assert_int_equal(*path_column(path, METRIC_BLOCKED), 80);
	assert_int_equal(*path_column(path, METRIC_ON_CPU), 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(batch_in_hand_is_no_mismatch, finish),
		cmocka_unit_test_teardown(shortfall_that_outlasts_a_snapshot_is_reported_once,
					  finish),
		cmocka_unit_test_teardown(calls_that_the_map_had_no_room_for_are_no_mismatch,
					  finish),
		cmocka_unit_test_teardown(thread_stopped_inside_a_trap_is_excused, finish),
		cmocka_unit_test_teardown(kernel_ahead_of_the_runtime_is_reported, finish),
		cmocka_unit_test_teardown(calls_from_before_the_attach_are_not_shown, finish),
		cmocka_unit_test_teardown(blocked_time_that_comes_a_window_early_is_not_lost,
					  finish),
		cmocka_unit_test_teardown(every_event_owes_every_call, finish),
		cmocka_unit_test_teardown(path_that_only_the_kernel_has_is_reported, finish),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
