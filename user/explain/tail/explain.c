/* SPDX-License-Identifier: MIT */
#include "explain/tail/explain.h"

#include "explain/tail/blocked.h"
#include "explain/tail/cpu_waits.h"
#include "explain/tail/running.h"

#include <math.h>
#include <stdlib.h>

#define UNEXPLAINED_SHARE_MIN 0.05

static int largest_first(const void *first, const void *second)
{
	const struct tail_cause *left = first, *right = second;

	return (left->nanos < right->nanos) - (left->nanos > right->nanos);
}

int explain_tail(struct tail *tail, struct error *error)
{
	for (size_t call = 0; call < tail->count; call++)
		tail->nanos +=
			fmax(0, tail_busy_nanos(tail, tail->calls[call]) - tail->usual_cpu_nanos);
	if (tail->nanos <= 0)
		return 0;
	if (blocked_find(tail, error) || cpu_waits_find(tail, error) || running_find(tail, error))
		return -1;
	qsort(tail->causes, tail->cause_count, sizeof(*tail->causes), largest_first);
	return 0;
}

void explain_cause(struct caption *text, const char *separator, const struct tail *tail,
		   const struct tail_cause *cause)
{
	caption_append(text, separator, "%.0f%% %s", fmin(100, 100 * cause->nanos / tail->nanos),
		       cause->text.text);
}

void explain_rest(struct caption *text, const char *separator, double share)
{
	if (share > UNEXPLAINED_SHARE_MIN)
		caption_append(text, separator, "%.0f%% unexplained", 100 * share);
}

int explain_call(const struct profile *profile, const struct slow_call *slow, struct caption *text,
		 struct error *error)
{
	struct tail tail = { .profile = profile, .calls = &slow, .count = 1 };
	int result = explain_tail(&tail, error);
	double left_nanos = tail.nanos;

	text->text[0] = '\0';
	for (size_t index = 0; result == 0 && index < tail.cause_count; index++) {
		if (tail.causes[index].nanos <= (index ? EXPLAIN_SHARE_MIN * tail.nanos : 0))
			break;
		explain_cause(text, "; ", &tail, &tail.causes[index]);
		left_nanos -= tail.causes[index].nanos;
	}
	if (text->text[0])
		explain_rest(text, "; ", left_nanos / tail.nanos);
	tail_release(&tail);
	return result;
}
