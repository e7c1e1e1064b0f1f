/* SPDX-License-Identifier: MIT */
/* Text, numbers and durations. */
#include "base/quantity.h"
#include "base/text.h"
#include "unit.h"

#include <stdlib.h>

static void assert_repaired(const char *bytes, size_t length, const char *expected)
{
	char out[64];

	assert_int_equal(text_repair(out, bytes, length), strlen(expected));
	assert_string_equal(out, expected);
}

TEST(only_what_is_not_utf8_is_repaired)
{
	assert_repaired("\xf0\x9f\x94\xa5 \xc3\xa9", 7, "\xf0\x9f\x94\xa5 \xc3\xa9");
	assert_repaired("a\0b", 3, "a\\x00b");
	assert_repaired("\xc0\xaf", 2, "\\xc0\\xaf");
	assert_repaired("\xed\xa0\x80", 3, "\\xed\\xa0\\x80");
	assert_repaired("\xf4\x90\x80\x80", 4, "\\xf4\\x90\\x80\\x80");
	assert_repaired("\xe2\x82\xac", 2, "\\xe2\\x82");
}

TEST(what_could_steer_a_terminal_is_shown_as_an_escape)
{
	char *shown = NULL;
	size_t size;
	FILE *out = open_memstream(&shown, &size);

	text_write_visible(out, "a\033[2J\n\t\xc2\x9b\xe2\x80\xa8;\xff", ";");
	fclose(out);
	assert_string_equal(shown, "a\\x1b[2J\\n\\t\\u009b\\u2028\\x3b\\xff");
	free(shown);
}

static int64_t duration(const char *text)
{
	struct error error;
	int64_t nanos;

	return quantity_parse_duration(text, &nanos, &error) ? -1 : nanos;
}

TEST(durations_have_units_and_default_to_seconds)
{
	assert_int_equal(duration("60"), 60000000000);
	assert_int_equal(duration("1.5s"), 1500000000);
	assert_int_equal(duration("200ms"), 200000000);
	assert_int_equal(duration("5m"), 300000000000);
	assert_int_equal(duration(".1us"), 100);
	assert_int_equal(duration("s"), -1);
	assert_int_equal(duration("0x10"), -1);
}

TEST(times_roll_over_to_the_next_unit_when_they_round_up)
{
	assert_string_equal(quantity_time(999).text, "999ns");
	assert_string_equal(quantity_time(999600).text, "1.00ms");
	assert_string_equal(quantity_time(9996).text, "10.0us");
	assert_string_equal(quantity_time(0.25L).text, "0.25ns");
	assert_string_equal(quantity_time(-7200e9L).text, "-7200s");
}

TEST(whole_numbers_keep_every_digit)
{
	assert_string_equal(quantity_exact(INT64_MAX).text, "9223372036854775807");
	assert_string_equal(quantity_exact(1 / 8.0L).text, "0.125");
	assert_string_equal(quantity_count(1234567).text, "1,234,567");
	assert_string_equal(quantity_count(-100).text, "-100");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_is_not_utf8_is_repaired),
		cmocka_unit_test(what_could_steer_a_terminal_is_shown_as_an_escape),
		cmocka_unit_test(durations_have_units_and_default_to_seconds),
		cmocka_unit_test(times_roll_over_to_the_next_unit_when_they_round_up),
		cmocka_unit_test(whole_numbers_keep_every_digit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
