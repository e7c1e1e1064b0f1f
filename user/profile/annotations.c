/* SPDX-License-Identifier: MIT */
#include "profile/annotations.h"

#include "base/array.h"
#include "base/quantity.h"

#include <stdlib.h>
#include <string.h>

/* Windows of two sessions meet only about this exactly. */
#define GAP_NANOS_MIN (50 * NANOS_PER_MILLI)

const char *const annotation_kind_names[ANNOTATION_KINDS] = { "gap",   "loss",	"finding",
							      "start", "death", "dump" };

static void release(struct annotation *annotation)
{
	free((char *)annotation->subject);
	free((char *)annotation->text);
}

int annotations_add(struct annotations *annotations, struct annotation annotation,
		    struct error *error)
{
	if (array_reserve(annotations->items, annotations->capacity, annotations->count + 1, error))
		return -1;
	if (!annotation.count) {
		annotation.count = 1;
		annotation.largest = annotation.amount;
	}
	annotation.subject = strdup(annotation.subject ? annotation.subject : "");
	annotation.text = strdup(annotation.text ? annotation.text : "");
	if (!annotation.subject || !annotation.text) {
		release(&annotation);
		return error_no_memory(error);
	}
	annotations->items[annotations->count++] = annotation;
	return 0;
}

int annotations_add_all(struct annotations *into, const struct annotations *from,
			struct error *error)
{
	for (size_t index = 0; index < from->count; index++)
		if (annotations_add(into, from->items[index], error))
			return -1;
	return 0;
}

int annotations_add_gap(struct annotations *annotations, int64_t start_unix_nanos,
			int64_t end_unix_nanos, struct error *error)
{
	struct annotation gap = { .kind = ANNOTATION_GAP,
				  .start_unix_nanos = start_unix_nanos,
				  .end_unix_nanos = end_unix_nanos };

	return (quantity)end_unix_nanos - start_unix_nanos < GAP_NANOS_MIN
		       ? 0
		       : annotations_add(annotations, gap, error);
}

static int compare_subjects(const struct annotation *left, const struct annotation *right)
{
	return left->kind != right->kind ? (int)left->kind - (int)right->kind
					 : strcmp(left->subject, right->subject);
}

static int by_subject_and_time(const void *first, const void *second)
{
	const struct annotation *left = first, *right = second;
	int order = compare_subjects(left, right);

	return order ? order
		     : (left->start_unix_nanos > right->start_unix_nanos) -
			       (left->start_unix_nanos < right->start_unix_nanos);
}

static int least_findings_last(const void *first, const void *second)
{
	const struct annotation *left = first, *right = second;
	int order = (left->kind == ANNOTATION_FINDING) - (right->kind == ANNOTATION_FINDING);

	return order ? order : (left->amount < right->amount) - (left->amount > right->amount);
}

static void join(struct annotation *into, struct annotation *from)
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
static void join_within(struct annotations *annotations, quantity nanos)
{
	size_t kept = 1;

	for (size_t index = 1; index < annotations->count; index++) {
		struct annotation *last = &annotations->items[kept - 1],
				  *next = &annotations->items[index];

		if ((quantity)next->end_unix_nanos - last->start_unix_nanos <= nanos &&
		    compare_subjects(last, next) == 0)
			join(last, next);
		else
			annotations->items[kept++] = *next;
	}
	annotations->count = kept;
}

void annotations_thin(struct annotations *annotations, size_t most)
{
	if (annotations->count <= most)
		return;
	qsort(annotations->items, annotations->count, sizeof(*annotations->items),
	      by_subject_and_time);
	for (int bits = 20; annotations->count > most && bits < 64; bits++)
		join_within(annotations, 1ULL << bits);
	qsort(annotations->items, annotations->count, sizeof(*annotations->items),
	      least_findings_last);
	while (annotations->count > most &&
	       annotations->items[annotations->count - 1].kind == ANNOTATION_FINDING)
		release(&annotations->items[--annotations->count]);
}

void annotations_release(struct annotations *annotations)
{
	while (annotations->count)
		release(&annotations->items[--annotations->count]);
	free(annotations->items);
	*annotations = (struct annotations){ 0 };
}
