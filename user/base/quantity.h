/* SPDX-License-Identifier: MIT */
/* Counts, times and sizes: their type, and how they are parsed and printed. */
#ifndef SPANBPF_BASE_QUANTITY_H
#define SPANBPF_BASE_QUANTITY_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* A long double holds every 64-bit integer exactly, and also the fractions that -n produces. */
typedef long double quantity;

#define NANOS_PER_SECOND 1000000000LL
#define NANOS_PER_MILLI 1000000LL

/* Returned by value, so that a call can be an argument of printf. */
struct quantity_text {
	char text[48];
};

/*
 * For other programs to read: integers exactly, and fractions to at least nine significant digits.
 */
struct quantity_text quantity_exact(quantity value);
/*
 * Prints `decimals` digits (0 to 3) after the point, then a short unit. It is faster than printf.
 */
struct quantity_text quantity_fixed(double value, int decimals, const char *unit);
/* For people: "1,234,567", "0.25". */
struct quantity_text quantity_count(quantity value);
/* For people: "812ns", "1.25ms", "61.0s". */
struct quantity_text quantity_time(quantity nanos);
/* For people: "512B", "1.50MiB". */
struct quantity_text quantity_bytes(quantity bytes);

/* Rounds to the nearest integer, and a tie to the even one. */
quantity quantity_round(quantity value);

/*
 * Parses the plain decimal number ("12", "1.5", ".5") at the start of `text`. Returns its length,
 * or 0 if there is none. Unlike strtold, it accepts no sign, exponent, hexadecimal, "inf" or "nan".
 */
int quantity_scan(const char *text, quantity *value);

/* Parses a duration such as "60", "1.5s", "200ms" or "5m". A bare number is seconds. */
int quantity_parse_duration(const char *text, int64_t *nanos, struct error *error);

#endif
