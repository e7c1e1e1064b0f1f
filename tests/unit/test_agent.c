/* SPDX-License-Identifier: MIT */
/* The agent's parts that need no process: rules, schedules, cgroups, packed windows and uploads. */
#include "agent/config/config.h"
#include "agent/targets/schedule.h"
#include "agent/targets/trigger.h"
#include "base/array.h"
#include "format/export/pprof.h"
#include "format/format.h"
#include "format/read/read.h"
#include "format/saved/json_write.h"
#include "format/saved/packed.h"
#include "os/cgroup.h"
#include "profile/labels.h"
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOUR 3600L
#define MEBI 1048576.0

static struct error error;

#define AT_ONCE "warm_up: 0s, cool_down: 0s, "

/*
 * One look a second, with a limit of 1000. A negative one follows a restart; an x is one that
 * fires.
 */
static void assert_fires(const char *settings_text, const double *values, const char *expected)
{
	char text[128], fired[80] = "";
	struct flag flags[] = { { "process", "targets[].process", "server" },
				{ "trigger", "triggers[]", text } };
	struct config config;
	struct rule rule = { 0 };

	snprintf(text, sizeof(text), "watch: threads, %s", settings_text);
	assert_int_equal(
		config_load(&config, NULL, &(struct flag_list){ flags, 2, 2 }, NULL, &error), 0);
	rule.trigger = config.settings->triggers.items;
	for (size_t second = 0; expected[second]; second++) {
		json_t *reason;

		if (values[second] < 0)
			rule_forget(&rule);
		reason = rule_check(&rule, (struct reading){ fabs(values[second]), 1000 },
				    (int64_t)(second + 1) * NANOS_PER_SECOND);
		fired[second] = reason ? 'x' : '.';
		json_decref(reason);
	}
	assert_string_equal(fired, expected);
	config_release(&config);
}

TEST(rule_fires_above_abs_as_a_number_or_a_share_of_the_limit)
{
	assert_fires(AT_ONCE "abs: 100", (double[]){ 99, 100, 101, 50 }, "..x.");
	assert_fires(AT_ONCE "abs: 80%", (double[]){ 81, 800, 801 }, "..x");
}

TEST(rule_fires_over_the_mean_of_the_looks_before)
{
	/* The means before the last two are 100 and 110. */
	assert_fires(AT_ONCE "diff: 50", (double[]){ 90, 110, 100, 100, 150, 166 }, ".....x");
	assert_fires(AT_ONCE "diff: 50", (double[]){ 90, 110, 100, 100, 150, 164 }, "......");
}

TEST(rule_forgets_looks_that_are_not_recent)
{
	double values[RULE_RECENT_READINGS + 2] = { 1e6 };
	char expected[RULE_RECENT_READINGS + 3] = "";

	for (int look = 1; look <= RULE_RECENT_READINGS; look++)
		values[look] = 10;
	values[RULE_RECENT_READINGS + 1] = 16;
	memset(expected, '.', RULE_RECENT_READINGS + 1);
	expected[RULE_RECENT_READINGS + 1] = 'x';
	assert_fires(AT_ONCE "diff: 50", values, expected);
}

TEST(nothing_fires_at_or_below_min)
{
	assert_fires(AT_ONCE "min: 20, abs: 5, diff: 50", (double[]){ 1, 20, 21 }, "..x");
}

TEST(rule_warms_up_cools_down_and_warms_up_again_after_a_restart)
{
	assert_fires("abs: 1, warm_up: 2s, cool_down: 3s",
		     (double[]){ 9, 9, 9, 9, 9, 9, 9, 9, -9, 9, 9 }, "..x..x....x");
}

static void assert_hours(int start_hour, int end_hour, const char *expected)
{
	struct schedule_settings schedule = { .start_second = (int)(start_hour * HOUR),
					      .end_second = (int)(end_hour * HOUR) };

	for (int hour = 0; hour < 24; hour++) {
		assert_int_equal(schedule_is_on(&schedule, hour * HOUR, 0), expected[hour] == 'x');
		assert_int_equal(schedule_is_on(&schedule, hour * HOUR + HOUR - 1, 0),
				 expected[hour] == 'x');
	}
}

TEST(times_of_day_may_cross_midnight)
{
	setenv("TZ", "UTC0", 1);
	tzset();
	assert_hours(9, 17, ".........xxxxxxxx.......");
	assert_hours(22, 6, "xxxxxx................xx");
	assert_hours(20, 0, "....................xxxx");
	assert_hours(0, 0, "xxxxxxxxxxxxxxxxxxxxxxxx");
}

TEST(duty_cycle_is_on_first_and_only_within_its_hours)
{
	struct schedule_settings schedule = { .start_second = 0,
					      .end_second = HOUR,
					      .duty = { 10, 100 } };

	assert_true(schedule_is_on(&schedule, 0, 0) && schedule_is_on(&schedule, 0, 209));
	assert_false(schedule_is_on(&schedule, 0, 210) || schedule_is_on(&schedule, HOUR, 0));
	assert_int_equal(schedule_next_edge(&schedule, 200), 210);
	assert_int_equal(schedule_next_edge(&schedule, 210), 300);
}

/* Makes a file under the current directory, and the directories on its way. */
static void put(const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
		snprintf(path, sizeof(path), "%.*s", (int)(slash - name), name);
		mkdir(path, 0700);
	}
	file = fopen(name, "w");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

/* Returns a descriptor of the one that it left. */
static int enter_new_directory(char *pattern)
{
	int home = open(".", O_RDONLY | O_CLOEXEC);

	assert_true(mkdtemp(pattern) && chdir(pattern) == 0);
	return home;
}

static void remove_directory(const char *path, int home)
{
	assert_true(fchdir(home) == 0 && nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS) == 0);
	close(home);
}

/* A tree with the files that the kernel's cgroup-v2.rst describes, as seen from a container. */
TEST(the_tightest_v2_limit_above_a_process_is_its_own)
{
	char top[] = "/tmp/spanbpf-XXXXXX", line[PATH_MAX];
	struct limit first[RESOURCE_KINDS], second[RESOURCE_KINDS];
	int home = enter_new_directory(top);
	struct cgroups *cgroups;

	snprintf(
		line, sizeof(line),
		"1 0 8:1 / / rw - ext4 /dev/a rw\n30 1 0:26 /pod %s/v2 rw shared:4 - cgroup2 cgroup2 rw\n",
		top);
	put("proc/self/mountinfo", line);
	put("proc/1/cgroup", "0::/pod/app.slice/api.service\n");
	put("proc/2/cgroup", "0::/pod/app.slice/api.service2\n");
	put("v2/pids.max", "300\n");
	put("v2/app.slice/memory.max", "67108864\n");
	put("v2/app.slice/cpu.max", "max 100000\n");
	put("v2/app.slice/api.service/memory.max", "max\n");
	put("v2/app.slice/api.service/cpu.max", "25000 50000\n");
	put("v2/app.slice/api.service2/memory.max", "134217728\n");
	put("v2/app.slice/api.service2/cpuset.cpus.effective", "3\n");
	cgroups = cgroups_new("proc", &error);
	cgroups_limits(cgroups, 1, first);
	cgroups_limits(cgroups, 2, second);
	assert_true(first[RESOURCE_CPU].amount == 0.5 && second[RESOURCE_CPU].amount == 1);
	assert_true(first[RESOURCE_MEMORY].amount == 64 * MEBI &&
		    first[RESOURCE_THREADS].amount == 300);
	assert_int_equal(first[RESOURCE_MEMORY].owner, second[RESOURCE_MEMORY].owner);
	assert_int_not_equal(first[RESOURCE_CPU].owner, second[RESOURCE_CPU].owner);
	snprintf(line, sizeof(line), "%s/v2/app.slice/api.service/", top);
	for (const char **name = (const char *[]){ line, "/pod/app.slice/api.service",
						   "api.service", "app.slice/*.service", NULL };
	     *name; name++)
		assert_true(cgroups_contain(cgroups, *name, 1) &&
			    !cgroups_contain(cgroups, *name, 2));
	assert_true(cgroups_contain(cgroups, "/pod", 2) && !cgroups_contain(cgroups, "/po", 2));
	cgroups_free(cgroups);
	remove_directory(top, home);
}

/* systemd spells a dash in a unit's name "\x2d", and mountinfo spells that backslash "\134". */
TEST(a_v1_mount_is_found_whatever_its_paths_hold)
{
	char top[] = "/tmp/spanbpf-XXXXXX", line[PATH_MAX];
	struct limit limits[RESOURCE_KINDS];
	int home = enter_new_directory(top);
	struct cgroups *cgroups;

	snprintf(
		line, sizeof(line),
		"30 1 0:26 /%0250d/a\\134x2db.scope %s/my\\040memory rw - cgroup cgroup rw,memory\n",
		0, top);
	put("proc/self/mountinfo", line);
	snprintf(line, sizeof(line), "4:memory:/%0250d/a\\x2db.scope/app\n", 0);
	put("proc/1/cgroup", line);
	put("my memory/app/memory.limit_in_bytes", "67108864\n");
	cgroups = cgroups_new("proc", &error);
	cgroups_limits(cgroups, 1, limits);
	assert_true(limits[RESOURCE_MEMORY].amount == 64 * MEBI);
	cgroups_free(cgroups);
	remove_directory(top, home);
}

static struct blob *as_json(const struct profile *window)
{
	struct blob_builder builder = { 0 };

	return blob_finish(&builder,
			   json_write(blob_stream(&builder, &error), window, NULL, &error), &error);
}

static int check_packing(struct profile *window, void *context, struct error *failure)
{
	struct blob *packed, *before, *after;
	struct profile *unpacked;

	(void)context;
	window->paths[1].values[METRIC_TOTAL] = 0x1p63L + 1;
	window->paths[1].values[METRIC_NET] = -0.25;
	packed = packed_write(window, failure);
	unpacked = packed_read(packed, failure);
	before = as_json(window);
	after = as_json(unpacked);
	assert_int_equal(after->size, before->size);
	assert_memory_equal(after->bytes, before->bytes, before->size);
	profile_free(unpacked);
	/* One that is cut short is refused, or is the paths before the cut. */
	for (size_t whole = packed->size; packed->size > 0;) {
		packed->size -= packed->size > whole / 256 ? whole / 256 + 1 : packed->size;
		unpacked = packed_read(packed, failure);
		assert_true(!unpacked || unpacked->path_count < window->path_count);
		profile_free(unpacked);
	}
	blob_drop(packed);
	blob_drop(before);
	blob_drop(after);
	return 0;
}

TEST(a_packed_label_that_lacks_its_value_is_refused)
{
	struct profile *window = profile_new(&error);
	struct path_identity identity = { "span", 4, PATH_SPAN, NULL, NULL };
	struct blob *packed;
	char *key;

	assert_int_equal(labels_set(&identity.labels, "route", 5, "/a", 2, &error), 0);
	assert_int_equal(profile_child_as(window, 0, identity, &error), 1);
	packed = packed_write(window, &error);
	key = memmem(packed->bytes, packed->size, "route", 5);
	assert_int_equal(key[-2], 2); /* the number of words, before this one's length */
	key[-2] = 1;
	assert_null(packed_read(packed, &error));
	assert_non_null(strstr(error.message, "damaged"));
	blob_drop(packed);
	words_drop(identity.labels);
	profile_free(window);
}

TEST(a_packed_window_has_all_that_its_json_has)
{
	static const char *const files[] = { "tests/data/version1.json", "tests/data/why.json" };

	for (size_t index = 0; index < ARRAY_LENGTH(files); index++)
		assert_int_equal(read_windows(open(files[index], O_RDONLY | O_CLOEXEC),
					      &(struct read_request){ .take = check_packing },
					      &error),
				 0);
}

/* With one sample to a part, the parts count the samples. */
TEST(an_upload_leaves_out_a_path_whose_kernel_count_alone_came_late)
{
	struct profile *window = profile_new(&error);
	uint32_t called = profile_child(window, 0, "called", strlen("called"), &error);
	uint32_t late = profile_child(window, 0, "late", strlen("late"), &error);
	struct pprof_parts parts = { .samples_max = 1, .bytes_max = SIZE_MAX };
	FILE *out = fopen("/dev/null", "we");

	window->paths[called].values[METRIC_COUNT] = 1;
	window->paths[late].values[METRIC_KERNEL_COUNT] = 1;
	assert_int_equal(pprof_write_parts(out, window, &parts, &error), 0);
	assert_int_equal(parts.count, 1);
	fclose(out);
	free(parts.ends);
	profile_free(window);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rule_fires_above_abs_as_a_number_or_a_share_of_the_limit),
		cmocka_unit_test(rule_fires_over_the_mean_of_the_looks_before),
		cmocka_unit_test(rule_forgets_looks_that_are_not_recent),
		cmocka_unit_test(nothing_fires_at_or_below_min),
		cmocka_unit_test(rule_warms_up_cools_down_and_warms_up_again_after_a_restart),
		cmocka_unit_test(times_of_day_may_cross_midnight),
		cmocka_unit_test(duty_cycle_is_on_first_and_only_within_its_hours),
		cmocka_unit_test(the_tightest_v2_limit_above_a_process_is_its_own),
		cmocka_unit_test(a_v1_mount_is_found_whatever_its_paths_hold),
		cmocka_unit_test(a_packed_window_has_all_that_its_json_has),
		cmocka_unit_test(a_packed_label_that_lacks_its_value_is_refused),
		cmocka_unit_test(an_upload_leaves_out_a_path_whose_kernel_count_alone_came_late),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
