/* SPDX-License-Identifier: MIT */
/* Counts and times, and how they are read and written. */
#ifndef SPANBPF_BASE_QUANTITY_H
#define SPANBPF_BASE_QUANTITY_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Holds every 64-bit integer exactly, and the fractions that normalizing makes. */
typedef long double quantity;

#define NANOS_PER_SECOND 1000000000LL
#define NANOS_PER_MILLI 1000000LL

/* Returned by value, so that a call can be an argument of printf. */
struct quantity_text {
	char text[48];
};

/* For programs: whole numbers exactly, others to nine significant digits or more. */
struct quantity_text quantity_exact(quantity value);
/* Up to three decimals, then a short unit. Many times faster than printf. */
struct quantity_text quantity_fixed(double value, int decimals, const char *unit);
/* For people: "1,234,567", "0.25". */
struct quantity_text quantity_count(quantity value);
/* For people: "812ns", "1.25ms", "61.0s". */
struct quantity_text quantity_time(quantity nanos);
/* For people: "512B", "1.50MiB". */
struct quantity_text quantity_bytes(quantity bytes);

quantity quantity_round(quantity value);

/* The length of the plain decimal number ("12", "1.5", ".5") that starts `text`, and its value. */
int quantity_scan(const char *text, quantity *value);

/* "60", "1.5s", "200ms", "5m"; a bare number is seconds. */
int quantity_parse_duration(const char *text, int64_t *nanos, struct error *error);

#endif
