/* SPDX-License-Identifier: MIT */
/* The tree arithmetic, on random trees from fixed seeds. */
#include "base/array.h"
#include "format/format.h"
#include "format/read/read.h"
#include "format/saved/json_write.h"
#include "paths.h"
#include "profile/merge.h"
#include "profile/overhead.h"
#include "profile/weight.h"
#include "unit.h"

#include <math.h>
#include <spanbpf/arena.h>
#include <stdlib.h>
#include <unistd.h>

#define SEEDS 200
#define PATHS_MAX 60
#define SPAN_NANOS 24

static struct error error;

/* Few names, so that two trees overlap. Each path has its true exclusive time, and no other. */
static struct profile *random_shape(uint64_t *seed)
{
	static const char *const names[] = {
		"a", "b", "c.d", "e;f", "\"g\"\n", "\xc3\xa9\xff", ""
	};
	struct profile *profile = profile_new(&error);

	for (uint64_t tries = random_below(seed, PATHS_MAX); tries > 0; tries--) {
		const char *name = names[random_below(seed, ARRAY_LENGTH(names))];
		uint32_t index =
			profile_child(profile, (uint32_t)random_below(seed, profile->path_count),
				      name, strlen(name), &error);
		struct path *path = &profile->paths[index];
		uint64_t calls = 1 + random_below(seed, 1000),
			 nanos = random_below(seed, 1ULL << random_below(seed, 30));

		assert_int_not_equal(index, 0);
		path->values[METRIC_COUNT] += calls;
		path->values[METRIC_EXCLUSIVE] += calls * nanos;
		path->values[METRIC_MAX] = fmaxl(path->values[METRIC_MAX], nanos);
		assert_int_equal(histogram_add(&path->histogram, nanos, (double)calls, &error), 0);
	}
	profile->metrics = METRICS_USUAL;
	profile->has_histograms = true;
	profile->calibration = (struct calibration){ 1e9, SPAN_NANOS, SPAN_NANOS, 800, 0 };
	return profile;
}

/* What a profiler would measure: half of a span's cost inside it, and half in its parent. */
static void simulate_totals(struct profile *profile, const double *measured_nanos)
{
	for (size_t index = profile->path_count - 1; index > 0; index--) {
		struct path *path = &profile->paths[index];
		quantity half = path->values[METRIC_COUNT] * SPAN_NANOS / 2;

		path->values[METRIC_TOTAL] +=
			path->values[METRIC_EXCLUSIVE] + half + measured_nanos[index];
		if (path->parent)
			profile->paths[path->parent].values[METRIC_TOTAL] +=
				path->values[METRIC_TOTAL] + half;
	}
}

static struct profile *random_profile(uint64_t *seed)
{
	static const double none[PATHS_MAX + 1];
	struct profile *profile = random_shape(seed);

	simulate_totals(profile, none);
	assert_int_equal(overhead_subtract(profile, none, &error), 0);
	return profile;
}

static void assert_adds_up(const struct profile *profile)
{
	for (uint32_t index = 1; index < profile->path_count; index++) {
		const quantity *values = profile->paths[index].values;
		quantity net = values[METRIC_EXCLUSIVE];

		profile_for_each_child(child, profile, index)
			net += profile->paths[child].values[METRIC_NET];
		assert_true(values[METRIC_EXCLUSIVE] >= 0);
		assert_true(net == values[METRIC_NET] && net <= values[METRIC_TOTAL]);
	}
}

static void assert_same_tree(const struct profile *left, const struct profile *right)
{
	uint32_t indexes[3 * PATHS_MAX + 1] = { 0 };

	assert_int_equal(left->path_count, right->path_count);
	for (size_t index = 1; index < left->path_count; index++) {
		const struct path *ours = &left->paths[index], *theirs;

		indexes[index] = child_named(right, indexes[ours->parent], ours->name);
		assert_int_not_equal(indexes[index], 0);
		theirs = &right->paths[indexes[index]];
		for (int metric = 0; metric < METRIC_KINDS; metric++)
			assert_true(path_value(ours, metric) == path_value(theirs, metric));
		assert_int_equal(ours->histogram.count, theirs->histogram.count);
		assert_memory_equal(ours->histogram.bins, theirs->histogram.bins,
				    ours->histogram.count * sizeof(struct histogram_bin));
	}
}

static struct profile *merge(const struct profile *first, const struct profile *second)
{
	struct merger *merger = merger_new(&error);
	struct profile *sum;

	assert_int_equal(merger_add(merger, first, NULL, &error), 0);
	if (second)
		assert_int_equal(merger_add(merger, second, NULL, &error), 0);
	sum = merger_finish(merger);
	merger_free(merger);
	return sum;
}

TEST(subtracting_overhead_recovers_the_true_times)
{
	for (uint64_t round = 0, seed = 1; round < SEEDS; round++) {
		struct profile *profile = random_shape(&seed);
		double measured[PATHS_MAX + 1];
		quantity truth[PATHS_MAX + 1] = { 0 };

		for (size_t index = 0; index < profile->path_count; index++) {
			measured[index] = (double)random_below(&seed, 5000);
			truth[index] = profile->paths[index].values[METRIC_EXCLUSIVE];
		}
		simulate_totals(profile, measured);
		assert_int_equal(overhead_subtract(profile, measured, &error), 0);
		for (size_t index = 1; index < profile->path_count; index++)
			assert_true(profile->paths[index].values[METRIC_EXCLUSIVE] == truth[index]);
		profile_free(profile);
	}
}

TEST(tree_adds_up_even_when_totals_make_no_sense)
{
	for (uint64_t round = 0, seed = 2; round < SEEDS; round++) {
		struct profile *profile = random_shape(&seed);
		double measured[PATHS_MAX + 1];

		for (size_t index = 0; index < profile->path_count; index++) {
			measured[index] = (double)random_below(&seed, 100000) / 7;
			profile->paths[index].values[METRIC_TOTAL] =
				(quantity)random_below(&seed, 1000000) / 3;
		}
		assert_int_equal(overhead_subtract(profile, measured, &error), 0);
		assert_adds_up(profile);
		profile_free(profile);
	}
}

TEST(wide_parent_charges_the_wide_cost)
{
	struct profile *profile = profile_new(&error);
	const double none[7] = { 0 };
	uint32_t parent = profile_child(profile, 0, "parent", 6, &error);

	profile->calibration = (struct calibration){ 1e9, 10, 30, 0, 0 };
	for (const char *name = "abcde"; *name; name++) {
		uint32_t index = profile_child(profile, parent, name, 1, &error);
		struct path *child = &profile->paths[index];
		child->values[METRIC_COUNT] = 1;
		child->values[METRIC_TOTAL] = 100;
	}
	profile->paths[parent].values[METRIC_COUNT] = 1;
	profile->paths[parent].values[METRIC_TOTAL] = 1000;
	assert_int_equal(overhead_subtract(profile, none, &error), 0);
	assert_int_equal(profile->paths[parent].values[METRIC_NET], 1000 - 5 * 30 - 10 / 2);
	profile_free(profile);
}

TEST(merging_is_commutative_and_associative_and_keeps_the_sums)
{
	for (uint64_t round = 0, seed = 3; round < SEEDS; round++) {
		struct profile *a = random_profile(&seed), *b = random_profile(&seed),
			       *c = random_profile(&seed);
		struct profile *ab = merge(a, b), *cb = merge(c, b);
		struct profile *abc = merge(ab, c), *cba = merge(cb, a);
		struct profile *all[] = { a, b, c, ab, cb, abc, cba };

		assert_same_tree(abc, cba);
		assert_adds_up(abc);
		assert_true(profile_total(ab, METRIC_NET) ==
			    profile_total(a, METRIC_NET) + profile_total(b, METRIC_NET));
		for (size_t index = 0; index < ARRAY_LENGTH(all); index++)
			profile_free(all[index]);
	}
}

TEST(dividing_keeps_percentiles_and_scales_widths)
{
	for (uint64_t round = 0, seed = 4; round < SEEDS; round++) {
		struct profile *whole = random_profile(&seed), *share = merge(whole, NULL);
		quantity divisor = 1 + random_below(&seed, 100000);
		struct weights weights;

		profile_divide(share, divisor);
		for (size_t index = 1; index < whole->path_count; index++)
			for (int percentile = 0; percentile < PERCENTILE_KINDS; percentile++)
				assert_true(path_percentile(&whole->paths[index], percentile) ==
					    path_percentile(&share->paths[index], percentile));
		assert_int_equal(
			weights_build(&weights, share, METRIC_NET, WEIGHT_BY_SIZE, false, &error),
			0);
		assert_true(fabsl(weights.inclusive[0] * divisor -
				  profile_total(whole, METRIC_NET)) < 0.01L);
		weights_release(&weights);
		profile_free(whole);
		profile_free(share);
	}
}

static int compare_window(struct profile *window, void *expected, struct error *failure)
{
	(void)failure;
	assert_same_tree(expected, window);
	return 0;
}

TEST(json_is_read_back_as_it_was_written)
{
	for (uint64_t round = 0, seed = 5; round < SEEDS; round++) {
		struct profile *raw = random_profile(&seed), *profile = merge(raw, NULL);
		struct read_request request = { .take = compare_window, .context = profile };
		FILE *file = tmpfile();

		assert_int_equal(json_write(file, profile, &(struct view){ 0 }, &error), 0);
		rewind(file);
		assert_int_equal(read_windows(dup(fileno(file)), &request, &error), 0);
		assert_int_equal(request.windows, 1);
		fclose(file);
		profile_free(profile);
		profile_free(raw);
	}
}

TEST(every_duration_lies_in_its_bucket)
{
	uint64_t seed = 6;

	for (int round = 0; round < 200000; round++) {
		uint64_t cycles =
			random_below(&seed, (ARENA_CALL_CYCLES_MAX >> random_below(&seed, 51)) + 1);
		uint64_t bucket = arena_bucket(cycles);

		assert_in_range(cycles, arena_bucket_floor(bucket),
				arena_bucket_floor(bucket + 1) - 1);
		assert_int_equal(histogram_grid(histogram_grid(cycles)), histogram_grid(cycles));
	}
	assert_int_equal(arena_bucket(0), 0);
	assert_int_equal(arena_bucket(ARENA_CALL_CYCLES_MAX),
			 ARENA_NODE_ROWS * ARENA_ROW_BUCKETS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(subtracting_overhead_recovers_the_true_times),
		cmocka_unit_test(tree_adds_up_even_when_totals_make_no_sense),
		cmocka_unit_test(wide_parent_charges_the_wide_cost),
		cmocka_unit_test(merging_is_commutative_and_associative_and_keeps_the_sums),
		cmocka_unit_test(dividing_keeps_percentiles_and_scales_widths),
		cmocka_unit_test(json_is_read_back_as_it_was_written),
		cmocka_unit_test(every_duration_lies_in_its_bucket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
