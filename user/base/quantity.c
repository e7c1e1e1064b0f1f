/* SPDX-License-Identifier: MIT */
#include "base/quantity.h"

#include "base/array.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WHOLE_MAX 9223372036854775807.0L

quantity quantity_round(quantity value)
{
	return rintl(value);
}

static struct quantity_text whole_text(int64_t value, bool grouped)
{
	struct quantity_text result;
	char digits[32];
	char *first = digits + sizeof(digits);
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

	*--first = '\0';
	for (int position = 0; rest || !position; position++, rest /= 10) {
		if (grouped && position && position % 3 == 0)
			*--first = ',';
		*--first = (char)('0' + rest % 10);
	}
	if (value < 0)
		*--first = '-';
	memcpy(result.text, first, (size_t)(digits + sizeof(digits) - first));
	return result;
}

struct quantity_text quantity_fixed(double value, int decimals, const char *unit)
{
	static const double scales[] = { 1, 10, 100, 1000 };
	struct quantity_text result;
	char digits[24];
	char *first = digits + sizeof(digits), *out = result.text;
	uint64_t rest;

	if (!(fabs(value) < 1e15)) {
		snprintf(result.text, sizeof(result.text), "%.3g%s", value, unit);
		return result;
	}
	rest = (uint64_t)(fabs(value) * scales[decimals] + 0.5);
	if (value < 0 && rest)
		*out++ = '-';
	for (int position = 0; rest || position <= decimals; position++, rest /= 10) {
		if (decimals && position == decimals)
			*--first = '.';
		*--first = (char)('0' + rest % 10);
	}
	out = mempcpy(out, first, (size_t)(digits + sizeof(digits) - first));
	memcpy(out, unit, strlen(unit) + 1);
	return result;
}

struct quantity_text quantity_exact(quantity value)
{
	struct quantity_text result;

	/* A number past 64 bits gets an exponent, so that JSON readers do not parse an integer. */
	if (fabsl(value) > WHOLE_MAX)
		snprintf(result.text, sizeof(result.text), "%.18Le", value);
	else if (value == rintl(value))
		return whole_text(llrintl(value), false);
	else
		snprintf(result.text, sizeof(result.text), "%.*Lg", fabsl(value) < 1e6L ? 9 : 16,
			 value);
	return result;
}

struct quantity_text quantity_count(quantity value)
{
	struct quantity_text result;

	if (fabsl(value) <= WHOLE_MAX && (value == rintl(value) || fabsl(value) >= 999.5L))
		return whole_text(llrintl(value), true);
	snprintf(result.text, sizeof(result.text), "%.3Lg", value);
	return result;
}

struct quantity_text quantity_time(quantity nanos)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = fabs((double)nanos);
	size_t unit = 0;
	int decimals;

	for (; value >= 999.5 && unit + 1 < ARRAY_LENGTH(units); unit++)
		value /= 1000;
	decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	if (unit == 0 && value == rint(value))
		decimals = 0;
	return quantity_fixed(nanos < 0 ? -value : value, decimals, units[unit]);
}

struct quantity_text quantity_bytes(quantity bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; fabs(value) >= 999.5 && unit + 1 < ARRAY_LENGTH(units); unit++)
		value /= 1024;
	if (fabs(value) >= 99.95 || (unit == 0 && value == rint(value)))
		return quantity_fixed(value, 0, units[unit]);
	return quantity_fixed(value, fabs(value) >= 9.995 ? 1 : 2, units[unit]);
}

int quantity_scan(const char *text, quantity *value)
{
	quantity digits = 0, divisor = 1;
	bool point = false, any = false;
	int length = 0;

	for (; length < 40; length++) {
		if (text[length] >= '0' && text[length] <= '9') {
			digits = digits * 10 + (text[length] - '0');
			divisor *= point ? 10 : 1;
			any = true;
		} else if (text[length] == '.' && !point) {
			point = true;
		} else {
			break;
		}
	}
	*value = digits / divisor;
	return any ? length : 0;
}

/* Reads a number and its unit. Returns their length, or 0. */
static size_t scan_duration(const char *text, quantity *nanos, quantity *unit_nanos)
{
	/* "ms" must be tried before "m". */
	static const struct {
		const char *name;
		quantity nanos;
	} units[] = {
		{ "ns", 1 },	  { "us", 1e3L },    { "\u00b5s", 1e3L },
		{ "ms", 1e6L },	  { "s", 1e9L },     { "m", 60e9L },
		{ "h", 3600e9L }, { "d", 86400e9L }, { "w", 7 * 86400e9L },
	};
	int length = quantity_scan(text, nanos);

	for (size_t unit = 0; length && unit < ARRAY_LENGTH(units); unit++) {
		if (strncmp(text + length, units[unit].name, strlen(units[unit].name)) != 0)
			continue;
		*unit_nanos = units[unit].nanos;
		*nanos *= *unit_nanos;
		return (size_t)length + strlen(units[unit].name);
	}
	return 0;
}

/* A bare number is seconds. Several parts must have ever smaller units, as in 1h30m. */
static bool read_duration(const char *text, quantity *sum)
{
	quantity larger_unit = INFINITY, part = 0, unit = 0;
	size_t length = (size_t)quantity_scan(text, &part);

	*sum = text[length] ? 0 : part * NANOS_PER_SECOND;
	if (!text[length])
		return length;
	for (; *text; text += length + (text[length] == ' ' && text[length + 1])) {
		length = scan_duration(text, &part, &unit);
		if (!length || unit >= larger_unit)
			return false;
		larger_unit = unit;
		*sum += part;
	}
	return true;
}

int quantity_parse_duration(const char *text, int64_t *nanos, struct error *error)
{
	quantity sum;

	if (!read_duration(text, &sum))
		return error_set(
			error, "'%s' is not a duration; write it like 60, 1.5s, 200ms, 5m or 1h30m",
			text);
	if (sum > 36500 * 86400e9L)
		return error_set(error, "'%s' is over 100 years; give a shorter time", text);
	*nanos = llrintl(sum);
	return 0;
}
