/* SPDX-License-Identifier: MIT */
/* Suspending and resuming. It needs no second stack: only the order of the calls matters. */
#include "moved_clock.h"

TEST(suspended_time_is_left_out_and_the_call_is_counted_where_it_ends)
{
	struct spanbpf_fiber fiber = { 0 };
	const struct profile *window;

	SPANBPF_RESUME(&fiber);
	SPANBPF_ENTER(request, "request");
	SPANBPF_ID(77);
	move_to(300);
	SPANBPF_SUSPEND(&fiber);
	call_lasting("other work", 500);
	window = window_to(1000);
	assert_int_equal(value_at(window, "request", METRIC_TOTAL), 300);
	assert_int_equal(value_at(window, "request", METRIC_COUNT), 0);
	assert_int_equal(value_at(window, "request", METRIC_OPEN), 0);
	assert_int_equal(value_at(window, "other work", METRIC_TOTAL), 500);
	for (int stretch = 0; stretch < 2; stretch++) {
		SPANBPF_RESUME(&fiber);
		clock_now += 100;
		SPANBPF_SUSPEND(&fiber);
		clock_now += 1000;
	}
	SPANBPF_RESUME(&fiber);
	SPANBPF_LEAVE(request);
	SPANBPF_SUSPEND(&fiber);
	window = window_to(5000);
	assert_int_equal(value_at(window, "request", METRIC_TOTAL), 200);
	assert_int_equal(value_at(window, "request", METRIC_COUNT), 1);
	assert_int_equal(value_at(window, "request", METRIC_MAX), 500);
	assert_int_equal(path_at(window, "request")->notes->slowest.calls[0].id, 77);
	call_lasting("request", 40);
	assert_int_equal(value_at(window_to(6000), "request", METRIC_MAX), 40);
}

TEST(fiber_hangs_under_what_resumed_it_which_may_be_a_fiber)
{
	struct spanbpf_fiber outer = { 0 }, inner = { 0 };
	const struct profile *window;

	SPANBPF_RESUME(&inner);
	SPANBPF_ENTER(produce, "produce");
	clock_now += 10;
	SPANBPF_SUSPEND(&inner);
	SPANBPF_RESUME(&outer);
	SPANBPF_ENTER(consume, "consume");
	SPANBPF_RESUME(&inner);
	clock_now += 20;
	SPANBPF_LEAVE(produce);
	SPANBPF_SUSPEND(&inner);
	SPANBPF_LEAVE(consume);
	SPANBPF_SUSPEND(&outer);
	window = window_to(100);
	assert_int_equal(value_at(window, "produce", METRIC_TOTAL), 10);
	assert_int_equal(value_at(window, "consume/produce", METRIC_TOTAL), 20);
	assert_int_equal(value_at(window, "consume/produce", METRIC_MAX), 30);
	assert_int_equal(value_at(window, "consume", METRIC_EXCLUSIVE), 0);
	assert_int_equal(window->loss_count, 0);
}

TEST(time_from_an_earlier_attach_is_not_in_the_call)
{
	struct spanbpf_fiber fiber = { 0 };

	SPANBPF_RESUME(&fiber);
	SPANBPF_ENTER(request, "request");
	move_to(300);
	SPANBPF_SUSPEND(&fiber);
	detach(NULL);
	attach(NULL);
	SPANBPF_RESUME(&fiber);
	move_to(50);
	SPANBPF_LEAVE(request);
	SPANBPF_SUSPEND(&fiber);
	assert_int_equal(value_at(window_to(100), "request", METRIC_MAX), 50);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void suspend_at_depth(struct spanbpf_fiber *fiber, int depth)
{
	SPANBPF_SPAN("level");
	if (depth > 1) {
		suspend_at_depth(fiber, depth - 1);
		return;
	}
	SPANBPF_SUSPEND(fiber);
	SPANBPF_RESUME(fiber);
}

TEST(spans_that_have_no_room_are_a_counted_loss)
{
	struct {
		struct spanbpf_fiber fiber;
		uint64_t after;
	} guarded = { 0 };
	const struct profile *window;
	int64_t counted = 0;

	SPANBPF_RESUME(&guarded.fiber);
	suspend_at_depth(&guarded.fiber, 40);
	SPANBPF_SUSPEND(&guarded.fiber);
	window = window_to(100);
	for (size_t path = 1; path < window->path_count; path++)
		counted += (int64_t)window->paths[path].values[METRIC_COUNT];
	assert_int_equal(counted, 31);
	assert_int_equal(window->loss_count, 1);
	assert_int_equal(observer.arenas->capture.fiber_losses, 40 - 31);
	assert_int_equal(guarded.after, 0);
}

TEST(a_macro_out_of_turn_does_nothing)
{
	struct spanbpf_fiber fiber = { 0 };

	SPANBPF_ENTER(outer, "outer");
	SPANBPF_SUSPEND(&fiber);
	SPANBPF_RESUME(&fiber);
	SPANBPF_RESUME(&fiber);
	call_lasting("inner", 10);
	SPANBPF_SUSPEND(&fiber);
	SPANBPF_SUSPEND(&fiber);
	SPANBPF_RESUME(NULL);
	SPANBPF_SUSPEND(NULL);
	SPANBPF_LEAVE(outer);
	assert_int_equal(value_at(window_to(100), "outer/inner", METRIC_TOTAL), 10);
	assert_int_equal(accumulator_window(observer.accumulator)->loss_count, 0);
}

static __attribute__((noinline)) void leave_from_far_below(struct spanbpf_guard *guard)
{
	char buffer[20000];

	SPANBPF_LEAVE(*guard);
	__asm__ __volatile__("" : : "r"(buffer) : "memory");
}

TEST(a_leave_out_of_order_is_not_taken_for_a_switch)
{
	for (int call = 0; call < 3; call++) {
		SPANBPF_ENTER(outer, "outer");
		SPANBPF_SPAN("inner");
		leave_from_far_below(&outer);
	}
	assert_int_equal(value_at(window_to(100), "outer/inner", METRIC_COUNT), 3);
}

#define ATTACHED(test) cmocka_unit_test_setup_teardown(test, attach, detach)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ATTACHED(suspended_time_is_left_out_and_the_call_is_counted_where_it_ends),
		ATTACHED(fiber_hangs_under_what_resumed_it_which_may_be_a_fiber),
		ATTACHED(time_from_an_earlier_attach_is_not_in_the_call),
		ATTACHED(spans_that_have_no_room_are_a_counted_loss),
		ATTACHED(a_macro_out_of_turn_does_nothing),
		ATTACHED(a_leave_out_of_order_is_not_taken_for_a_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
