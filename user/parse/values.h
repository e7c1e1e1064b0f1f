/* SPDX-License-Identifier: MIT */
/* The kinds of value that options take. Each parser reads its text into the field at `result`. */
#ifndef SPANBPF_PARSE_VALUES_H
#define SPANBPF_PARSE_VALUES_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct slow_rule {
	char *path; /* NULL: any */
	int64_t nanos;
};

struct slow_rule_list {
	struct slow_rule *items;
	size_t count, capacity;
};

typedef int value_parser(const char *text, void *result, struct error *error);

value_parser parse_switch;    /* bool */
value_parser parse_yes_or_no; /* bool */
value_parser parse_timing;    /* bool: whether it is sampled */
value_parser parse_text;      /* const char * */
value_parser parse_list;      /* struct text_list */
value_parser parse_label;     /* the same, of KEY=VALUE */
value_parser parse_slow;      /* struct slow_rule_list */
value_parser parse_pid;	      /* pid_t */
value_parser parse_time;      /* int64_t nanoseconds, 0 or more */
value_parser parse_unit;      /* the same, above 0 */
value_parser parse_period;    /* the same, 1 ms or more */
value_parser parse_moment;    /* struct moment */
value_parser parse_depth;     /* int64_t */
value_parser parse_size;      /* int64_t bytes */
value_parser parse_count;     /* int64_t, 0 or more */
value_parser parse_percent;   /* double */
value_parser parse_hertz;     /* double */
value_parser parse_metric;    /* enum metric */
value_parser parse_statistic; /* int */

void slow_rule_list_release(struct slow_rule_list *list);

enum why {
	WHY_OFF,
	WHY_FULL,
	WHY_LIGHT /* with no program on the tracepoints of system calls */
};

/* Fills an enum why. The text is NULL for the option alone. */
value_parser parse_why;

#endif
