/* SPDX-License-Identifier: MIT */
#include "profile/marks.h"

#include "base/array.h"
#include "base/quantity.h"

#include <stdlib.h>
#include <string.h>

/* Windows of two sessions meet only about this exactly. */
#define GAP_NANOS_MIN (50 * NANOS_PER_MILLI)

const char *const mark_kind_names[MARK_KINDS] = {
	"gap", "loss", "finding", "start", "death", "dump"
};

static void release(struct mark *mark)
{
	free((char *)mark->subject);
	free((char *)mark->text);
}

int marks_add(struct marks *marks, struct mark mark, struct error *error)
{
	if (array_reserve(marks->items, marks->capacity, marks->count + 1, error))
		return -1;
	if (!mark.count) {
		mark.count = 1;
		mark.largest = mark.amount;
	}
	mark.subject = strdup(mark.subject ? mark.subject : "");
	mark.text = strdup(mark.text ? mark.text : "");
	if (!mark.subject || !mark.text) {
		release(&mark);
		return error_no_memory(error);
	}
	marks->items[marks->count++] = mark;
	return 0;
}

int marks_add_all(struct marks *into, const struct marks *from, struct error *error)
{
	for (size_t index = 0; index < from->count; index++)
		if (marks_add(into, from->items[index], error))
			return -1;
	return 0;
}

int marks_add_gap(struct marks *marks, int64_t start_unix_nanos, int64_t end_unix_nanos,
		  struct error *error)
{
	struct mark gap = { .kind = MARK_GAP,
			    .start_unix_nanos = start_unix_nanos,
			    .end_unix_nanos = end_unix_nanos };

	return (quantity)end_unix_nanos - start_unix_nanos < GAP_NANOS_MIN
		       ? 0
		       : marks_add(marks, gap, error);
}

static int compare_subjects(const struct mark *left, const struct mark *right)
{
	return left->kind != right->kind ? (int)left->kind - (int)right->kind
					 : strcmp(left->subject, right->subject);
}

static int by_subject_and_time(const void *first, const void *second)
{
	const struct mark *left = first, *right = second;
	int order = compare_subjects(left, right);

	return order ? order
		     : (left->start_unix_nanos > right->start_unix_nanos) -
			       (left->start_unix_nanos < right->start_unix_nanos);
}

static int least_findings_last(const void *first, const void *second)
{
	const struct mark *left = first, *right = second;
	int order = (left->kind == MARK_FINDING) - (right->kind == MARK_FINDING);

	return order ? order : (left->amount < right->amount) - (left->amount > right->amount);
}

static void join(struct mark *into, struct mark *from)
{
	if (from->largest > into->largest) {
		const char *text = into->text;

		into->text = from->text;
		into->largest = from->largest;
		from->text = text;
	}
	if (from->end_unix_nanos > into->end_unix_nanos)
		into->end_unix_nanos = from->end_unix_nanos;
	into->count += from->count;
	into->amount += from->amount;
	release(from);
}

/* Joins the like neighbours that together last at most that long. */
static void join_within(struct marks *marks, quantity nanos)
{
	size_t kept = 1;

	for (size_t index = 1; index < marks->count; index++) {
		struct mark *last = &marks->items[kept - 1], *next = &marks->items[index];

		if ((quantity)next->end_unix_nanos - last->start_unix_nanos <= nanos &&
		    compare_subjects(last, next) == 0)
			join(last, next);
		else
			marks->items[kept++] = *next;
	}
	marks->count = kept;
}

void marks_thin(struct marks *marks, size_t most)
{
	if (marks->count <= most)
		return;
	qsort(marks->items, marks->count, sizeof(*marks->items), by_subject_and_time);
	for (int bits = 20; marks->count > most && bits < 64; bits++)
		join_within(marks, 1ULL << bits);
	qsort(marks->items, marks->count, sizeof(*marks->items), least_findings_last);
	while (marks->count > most && marks->items[marks->count - 1].kind == MARK_FINDING)
		release(&marks->items[--marks->count]);
}

void marks_release(struct marks *marks)
{
	while (marks->count)
		release(&marks->items[--marks->count]);
	free(marks->items);
	*marks = (struct marks){ 0 };
}
