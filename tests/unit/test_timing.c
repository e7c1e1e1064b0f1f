/* SPDX-License-Identifier: MIT */
/* The real runtime and the real arena reader, on a clock that the test moves. */
#include "moved_clock.h"
#include "profile/labels.h"

#include <sys/mman.h>

TEST(open_span_is_split_between_windows)
{
	const struct profile *window;

	move_to(700);
	SPANBPF_ENTER(flush, "flush");
	window = window_to(1000);
	assert_int_equal(value_at(window, "flush", METRIC_TOTAL), 300);
	assert_int_equal(value_at(window, "flush", METRIC_COUNT), 0);
	assert_int_equal(value_at(window, "flush", METRIC_OPEN), 1);
	move_to(1250);
	SPANBPF_LEAVE(flush);
	window = window_to(2000);
	assert_int_equal(value_at(window, "flush", METRIC_TOTAL), 250);
	assert_int_equal(value_at(window, "flush", METRIC_COUNT), 1);
	assert_int_equal(value_at(window, "flush", METRIC_OPEN), 0);
	assert_int_equal(value_at(window, "flush", METRIC_MAX), 550);
}

TEST(span_entered_while_idle_is_timed_from_the_attach)
{
	const struct profile *window;

	SPANBPF_SPAN("loop");
	SPANBPF_ENTER(request, "request");
	move_to(5000);
	observer_attach(&observer, clock_now);
	assert_int_equal(value_at(window_to(6000), "loop/request", METRIC_TOTAL), 1000);
	move_to(6400);
	SPANBPF_LEAVE(request);
	window = window_to(7000);
	assert_int_equal(value_at(window, "loop/request", METRIC_TOTAL), 400);
	assert_int_equal(value_at(window, "loop/request", METRIC_MAX), 1400);
	assert_int_equal(value_at(window, "loop", METRIC_TOTAL), 1000);
	assert_int_equal(value_at(window, "loop", METRIC_OPEN), 1);
}

/* An idle thread copies a short name in another way than a long one. */
TEST(names_and_labels_of_each_length_that_began_while_idle_are_whole)
{
	char name[64] = "";

	for (size_t length = 1; length < sizeof(name); length++) {
		name[length - 1] = (char)('a' + length % 26);
		{
			SPANBPF_LABEL(name, "v");
			SPANBPF_LABEL("z z", name);
			SPANBPF_SPAN_DYNAMIC(name);
			SPANBPF_SPAN_DYNAMIC("inner");
			const struct profile *window;
			const struct path *inner;

			observer_attach(&observer, clock_now);
			window = observer_window(&observer, ++clock_now);
			inner = &window->paths[window->path_count - 1];
			assert_string_equal(inner->name, "inner");
			assert_string_equal(window->paths[inner->parent].name, name);
			assert_string_equal(labels_find(inner->labels, name), "v");
			assert_string_equal(labels_find(inner->labels, "z z"), name);
			observer_detach(&observer);
		}
	}
}

TEST(last_call_is_counted_once_though_it_is_binned_late)
{
	const uint64_t lengths[] = { 100, 100, 5000, 100, 5000, 5000 };

	for (size_t call = 0; call < sizeof(lengths) / sizeof(lengths[0]); call++) {
		const struct path *path;

		call_lasting("late", lengths[call]);
		path = path_at(observer_window(&observer, clock_now), "late");
		assert_int_equal(path->values[METRIC_COUNT], 1);
		assert_int_equal(path->histogram.count, 1);
		assert_in_range(path->histogram.bins[0].nanos, lengths[call] * 9 / 10,
				lengths[call] * 11 / 10);
		assert_int_equal(
			value_at(observer_window(&observer, clock_now), "late", METRIC_COUNT), 0);
	}
}

TEST(maximum_is_the_windows_own)
{
	call_lasting("query", 1000000);
	assert_int_equal(value_at(observer_window(&observer, clock_now), "query", METRIC_MAX),
			 1000000);
	call_lasting("query", 300);
	call_lasting("query", 20000);
	assert_in_range(value_at(observer_window(&observer, clock_now), "query", METRIC_MAX),
			20000 * 15 / 16, 20300);
	call_lasting("query", 777);
	assert_int_equal(value_at(observer_window(&observer, clock_now), "query", METRIC_MAX), 777);
}

TEST(percentiles_are_within_a_tenth_at_every_scale_and_clock_rate)
{
	uint64_t seed = 1;

	for (uint64_t nanos = 20; nanos < 3600 * NANOS_PER_SECOND;
	     nanos += 1 + random_below(&seed, nanos / 8)) {
		const struct path *path;

		observer.cycles_per_nano = 1 + (double)random_below(&seed, 3000) / 1000;
		call_lasting("scale", (uint64_t)((double)nanos * observer.cycles_per_nano + 0.5));
		call_lasting("scale", 20 * nanos);
		path = path_at(observer_window(&observer, clock_now), "scale");
		assert_in_range(path_percentile(path, PERCENTILE_50), nanos - nanos / 10,
				nanos + nanos / 10);
	}
}

TEST(clock_that_steps_back_gives_no_huge_time)
{
	const struct profile *window;

	call_lasting("skewed", 1000);
	window_to(1000);
	call_lasting("skewed", (uint64_t)-400);
	window = window_to(2000);
	assert_int_equal(value_at(window, "skewed", METRIC_COUNT), 1);
	assert_int_equal(value_at(window, "skewed", METRIC_TOTAL), 0);
	assert_int_equal(value_at(window, "skewed", METRIC_MAX), 0);
	assert_int_equal(window->loss_count, 0);
}

/* Copies the used part of each pool, and overwrites words in it at random. */
static void scribble(char *copy, uint64_t *seed)
{
	const struct thread_arena *arena = &current_thread()->arena;
	const struct arena_layout layout = tier_layout(arena->tier);
	const uint64_t pools[] = { 0, layout.shards, layout.nodes, layout.rows, layout.names };
	const uint64_t bytes[] = { sizeof(struct arena_header), sizeof(struct arena_shard), 8192,
				   8192, 512 };

	for (size_t pool = 0; pool < sizeof(pools) / sizeof(pools[0]); pool++) {
		uint32_t *words = (uint32_t *)(copy + pools[pool]);

		memcpy(words, (char *)arena->header + pools[pool], bytes[pool]);
		for (uint64_t hits = random_below(seed, bytes[pool] / 32); hits > 0; hits--)
			words[random_below(seed, bytes[pool] / 4)] =
				(uint32_t)random_below(seed, 1ULL << random_below(seed, 33));
	}
}

TEST(scribbled_arena_is_a_counted_loss_and_no_crash)
{
	size_t bytes = tier_bytes(1);
	char *copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	size_t windows_with_losses = 0;

	assert_true(copy != MAP_FAILED);
	for (uint64_t round = 0, seed = 7; round < 200; round++) {
		observer_attach(&observer, clock_now);
		call_lasting("victim", 1000);
		observer.finds_arenas = false;
		observer_add_arena(&observer, copy, current_thread()->arena.tier);
		for (int snapshot = 0; snapshot < 3; snapshot++) {
			scribble(copy, &seed);
			windows_with_losses +=
				observer_window(&observer, clock_now += 1000)->loss_count > 0;
		}
		assert_true(observer.arenas[observer.arena_count - 1].capture.node_count *
				    sizeof(struct arena_node) <=
			    4 << 20);
		observer_detach(&observer);
	}
	assert_true(windows_with_losses > 300);
	munmap(copy, bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(open_span_is_split_between_windows, attach, detach),
		cmocka_unit_test_setup_teardown(span_entered_while_idle_is_timed_from_the_attach,
						new_origin, detach),
		cmocka_unit_test_setup(
			names_and_labels_of_each_length_that_began_while_idle_are_whole,
			new_origin),
		cmocka_unit_test_setup_teardown(last_call_is_counted_once_though_it_is_binned_late,
						attach, detach),
		cmocka_unit_test_setup_teardown(maximum_is_the_windows_own, attach, detach),
		cmocka_unit_test_setup_teardown(
			percentiles_are_within_a_tenth_at_every_scale_and_clock_rate, attach,
			detach),
		cmocka_unit_test_setup_teardown(clock_that_steps_back_gives_no_huge_time, attach,
						detach),
		cmocka_unit_test(scribbled_arena_is_a_counted_loss_and_no_crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
