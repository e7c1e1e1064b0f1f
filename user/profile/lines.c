/* SPDX-License-Identifier: MIT */
#include "profile/lines.h"

#include "base/array.h"

#include <stdlib.h>

const char *const amount_names[AMOUNT_KINDS] = { "runningNanos", "blockedNanos", "allocations",
						 "allocatedBytes", "inUseBytes" };
const char *const line_role_names[LINE_ROLES] = { "lines", "callLines" };

void amounts_add(struct amounts *into, const struct amounts *from, double factor)
{
	for (int amount = 0; amount < AMOUNT_KINDS; amount++)
		into->of[amount] += factor * from->of[amount];
}

unsigned int amounts_of_metric(enum metric metric)
{
	switch (metric) {
	case METRIC_TOTAL:
	case METRIC_NET:
	case METRIC_EXCLUSIVE:
		return 1U << AMOUNT_RUNNING | 1U << AMOUNT_BLOCKED;
	case METRIC_BLOCKED:
	case METRIC_OFF_CPU:
	case METRIC_VOLUNTARY_SWITCHES:
		return 1U << AMOUNT_BLOCKED;
	case METRIC_ALLOCATIONS:
		return 1U << AMOUNT_ALLOCATIONS;
	case METRIC_ALLOCATED:
		return 1U << AMOUNT_ALLOCATED;
	case METRIC_IN_USE:
	case METRIC_IN_USE_BLOCKS:
		return 1U << AMOUNT_IN_USE;
	case METRIC_COUNT:
		return 0;
	default:
		return 1U << AMOUNT_RUNNING;
	}
}

static bool is_before(struct source_line one, struct source_line other)
{
	return one.number != other.number ? one.number < other.number
					  : one.file->hash < other.file->hash;
}

static size_t position_of(const struct line_list *list, struct source_line line)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (is_before(list->items[middle].line, line))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int lines_add(struct lines **lines, enum line_role role, struct source_line line,
	      const struct amounts *amounts, struct error *error)
{
	struct line_list *list;
	size_t at;

	if (!line.file)
		return 0;
	if (!*lines)
		*lines = calloc(1, sizeof(**lines));
	if (!*lines)
		return error_no_memory(error);
	list = &(*lines)->lists[role];
	at = position_of(list, line);
	if (at == list->count || is_before(line, list->items[at].line)) {
		if (list->count == LINES_MAX)
			return error_set(
				error,
				"a function has more than %d lines with samples; use fewer windows, or build it without -g",
				LINES_MAX);
		if (array_reserve(list->items, list->capacity, list->count + 1, error))
			return -1;
		memmove(&list->items[at + 1], &list->items[at],
			(list->count++ - at) * sizeof(*list->items));
		list->items[at] =
			(struct line_cost){ .line = { words_hold(line.file), line.number } };
	}
	amounts_add(&list->items[at].amounts, amounts, 1);
	return 0;
}

int lines_merge(struct lines **into, const struct lines *from, struct error *error)
{
	for (int role = 0; from && role < LINE_ROLES; role++)
		for (size_t index = 0; index < from->lists[role].count; index++) {
			const struct line_cost *cost = &from->lists[role].items[index];

			if (lines_add(into, role, cost->line, &cost->amounts, error))
				return -1;
		}
	return 0;
}

void lines_scale(struct lines *lines, double flows, double level)
{
	for (int role = 0; lines && role < LINE_ROLES; role++)
		for (size_t index = 0; index < lines->lists[role].count; index++)
			for (int amount = 0; amount < AMOUNT_KINDS; amount++)
				lines->lists[role].items[index].amounts.of[amount] *=
					amount == AMOUNT_IN_USE ? level : flows;
}

void lines_free(struct lines *lines)
{
	for (int role = 0; lines && role < LINE_ROLES; role++) {
		for (size_t index = 0; index < lines->lists[role].count; index++)
			words_drop(lines->lists[role].items[index].line.file);
		free(lines->lists[role].items);
	}
	free(lines);
}

const struct line_list *lines_list(const struct lines *lines, enum line_role role)
{
	static const struct line_list none;

	return lines ? &lines->lists[role] : &none;
}

static double weight_of(const struct line_cost *cost, unsigned int amounts)
{
	double weight = 0;

	for (int amount = 0; amount < AMOUNT_KINDS; amount++)
		weight += amounts & 1U << amount ? cost->amounts.of[amount] : 0;
	return weight;
}

/* The weights are added in the same order as for the total, so the last line ends at exactly 1. */
bool line_cursor_advance(struct line_cursor *cursor)
{
	while (cursor->end < 1 && cursor->next < cursor->list->count) {
		const struct line_cost *cost = &cursor->list->items[cursor->next++];
		double weight = weight_of(cost, cursor->amounts);

		if (weight <= 0)
			continue;
		cursor->passed += weight;
		cursor->line = cost->line;
		cursor->end = cursor->passed / cursor->weight;
		return true;
	}
	return false;
}

struct line_cursor line_cursor_start(const struct line_list *list, enum metric metric)
{
	struct line_cursor cursor = { .list = list, .amounts = amounts_of_metric(metric) };

	for (size_t index = 0; index < list->count; index++)
		cursor.weight += weight_of(&list->items[index], cursor.amounts);
	if (line_cursor_advance(&cursor))
		return cursor;
	cursor.end = 1;
	if (list->count)
		cursor.line = list->items[0].line;
	return cursor;
}
