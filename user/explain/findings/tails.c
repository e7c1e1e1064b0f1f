/* SPDX-License-Identifier: MIT */
/* Finds the causes that make a path's slow calls matter. Each is a finding of its own. */
#include "explain/findings/finder.h"
#include "explain/tail/explain.h"
#include "profile/call_list.h"

#include <math.h>
#include <stdlib.h>

#define SHARE_OF_LARGEST_MIN 0.02L
#define RECLAIM_SHARE_MIN 0.01

/* A cause matters if it comes again and again, or if it is large. The shares are of the path's
 * time. */
struct bar {
	size_t calls;
	double nanos, share;
	double alone_nanos, alone_share;
};

static const struct bar usual_bar = { 3, 5 * NANOS_PER_MILLI, 0.02, 5 * NANOS_PER_MILLI, 0.1 };
static const struct bar everyday_bar = { 5, 15 * NANOS_PER_MILLI, 0.06, 50 * NANOS_PER_MILLI, 0.1 };

struct subject {
	struct finder *finder;
	uint32_t index;
	double calls, nanos; /* of the whole path */
	struct tail tail;
};

static bool matters(const struct subject *subject, const struct tail_cause *cause)
{
	const struct bar *bar = cause->is_everyday ? &everyday_bar : &usual_bar;

	return (cause->calls >= bar->calls && cause->nanos >= bar->nanos &&
		cause->nanos >= bar->share * subject->nanos) ||
	       (cause->nanos >= bar->alone_nanos &&
		cause->nanos >= bar->alone_share * subject->nanos);
}

/* Beside a much larger cause, a small one is only noise. */
static bool is_finding(const struct subject *subject, const struct tail_cause *cause)
{
	return matters(subject, cause) &&
	       cause->nanos >= EXPLAIN_SHARE_MIN * subject->tail.causes[0].nanos;
}

/* Even a little reclaim shows that memory is short, which may be behind the larger causes. */
static bool is_aside(const struct subject *subject, const struct tail_cause *cause)
{
	double share = strcmp(cause->kind, "reclaim") == 0 ? RECLAIM_SHARE_MIN : EXPLAIN_SHARE_MIN;

	return !is_finding(subject, cause) && cause->nanos > share * subject->tail.nanos;
}

static struct finding start_finding(const struct subject *subject, const char *cause, double nanos)
{
	const struct path *path = &subject->finder->profile->paths[subject->index];
	const struct tail *tail = &subject->tail;
	struct finding finding = finder_start(subject->finder, subject->index, cause, nanos);
	double busy_nanos = 0, left_nanos = tail->nanos;

	for (size_t call = 0; call < tail->count; call++)
		busy_nanos += tail_busy_nanos(tail, tail->calls[call]);
	for (const struct tail_cause *each = tail->causes; each < tail->causes + tail->cause_count;
	     each++)
		left_nanos -=
			is_finding(subject, each) || is_aside(subject, each) ? each->nanos : 0;
	finding.share = fmin(1, nanos / tail->nanos);
	finding.unexplained_share = fmax(0, left_nanos / tail->nanos);
	caption_append(&finding.text, " ", "%s slow %s of %s took %s (p50 %s, max %s):",
		       quantity_count(tail->count).text, tail->count == 1 ? "call" : "calls",
		       quantity_count(fmax(subject->calls, (double)tail->count)).text,
		       quantity_time(busy_nanos).text,
		       quantity_time(path_percentile(path, PERCENTILE_50)).text,
		       quantity_time(path->values[METRIC_MAX]).text);
	return finding;
}

/* The path's first finding also has the causes that are no findings, and what is left. */
static void add_finding(const struct subject *subject, struct tail_cause *cause, bool is_first)
{
	const struct path *path = &subject->finder->profile->paths[subject->index];
	const struct tail *tail = &subject->tail;
	struct finding finding = start_finding(subject, cause->kind, cause->nanos);

	finding.culprit = cause->culprit;
	explain_cause(&finding.text, " ", tail, cause);
	for (size_t index = 0; is_first && index < tail->cause_count; index++)
		if (is_aside(subject, &tail->causes[index]))
			explain_cause(&finding.text, "; ", tail, &tail->causes[index]);
	if (is_first)
		explain_rest(&finding.text, "; ", finding.unexplained_share);
	caption_append(&finding.text, "", ".");
	for (size_t call = 0; call < tail->count; call++)
		cause->nanos_by_call[call] =
			tail_busy_nanos(tail, tail->calls[call]) - cause->nanos_by_call[call];
	finding.gain = gain_of_slow_calls(path, subject->calls, cause->nanos_by_call, tail->count);
	gain_describe(&finding.text, path, finding.gain);
	finder_rank(&subject->finder->tails, TAILS_MAX, &finding);
}

static void add_findings(struct subject *subject)
{
	struct tail *tail = &subject->tail;
	struct tail_cause unknown = { .is_everyday = true,
				      .nanos = tail->nanos,
				      .calls = tail->count };
	struct finding finding;
	bool is_first = true;

	for (struct tail_cause *cause = tail->causes; cause < tail->causes + tail->cause_count;
	     cause++) {
		unknown.nanos -= cause->nanos;
		if (is_finding(subject, cause)) {
			add_finding(subject, cause, is_first);
			is_first = false;
		}
	}
	if (!is_first || 2 * unknown.nanos < tail->nanos || !matters(subject, &unknown))
		return;
	finding = start_finding(subject, "unknown", unknown.nanos);
	finding.unexplained_share = finding.share;
	explain_rest(&finding.text, " ", finding.share);
	caption_append(
		&finding.text, "", "%s",
		tail->calls[0]->has_split
			? ". The calls were not seen to wait or to run; a hypervisor may have paused the machine."
			: ". The kernel's events for these calls are missing.");
	finder_rank(&subject->finder->tails, TAILS_MAX, &finding);
}

static double usual_cpu_nanos(const struct subject *subject)
{
	const struct profile *profile = subject->finder->profile;
	const struct path *path = &profile->paths[subject->index];
	double nanos = (double)(path_value(path, METRIC_ON_CPU) * profile->divisor);

	for (size_t call = 0; call < subject->tail.count; call++)
		nanos -= tail_extra_cpu_nanos(&subject->tail, subject->tail.calls[call]);
	nanos /= fmax(1, subject->calls - (double)subject->tail.count);
	return fmax(0, fmin(nanos, (double)path_percentile(path, PERCENTILE_50)));
}

static int note_absences(struct finder *finder, const struct slow_call *slow)
{
	for (size_t index = 0; index < slow->step_count; index++) {
		const struct step *step = &slow->steps[index];
		struct blame absence = { .path = step->path,
					 .activity = step->kind == STEP_BLOCKED
							     ? ACTIVITY_BLOCKED
							     : ACTIVITY_RUN_QUEUE,
					 .nanos = (double)step->duration_nanos };

		if (step->kind >= STEP_BLOCKED &&
		    blame_add(&finder->in_slow_calls, &absence, finder->error))
			return -1;
	}
	return 0;
}

static int find_in_path(struct finder *finder, uint32_t index, const struct slow_call **calls,
			size_t count)
{
	const struct path *path = &finder->profile->paths[index];
	struct subject subject = { finder,
				   index,
				   (double)(path->values[METRIC_COUNT] * finder->profile->divisor),
				   (double)(path->values[METRIC_TOTAL] * finder->profile->divisor),
				   { .profile = finder->profile, .calls = calls, .count = count } };
	int result;

	subject.tail.usual_cpu_nanos = usual_cpu_nanos(&subject);
	result = explain_tail(&subject.tail, finder->error);
	if (result == 0)
		add_findings(&subject);
	tail_release(&subject.tail);
	for (size_t call = 0; result == 0 && call < count; call++)
		result = note_absences(finder, calls[call]);
	return result;
}

static int by_path(const void *first, const void *second)
{
	const struct listed_call *left = first, *right = second;

	if (left->path != right->path)
		return left->path < right->path ? -1 : 1;
	return (left->call->start_unix_nanos > right->call->start_unix_nanos) -
	       (left->call->start_unix_nanos < right->call->start_unix_nanos);
}

static int find_in_list(struct finder *finder, struct call_list *list)
{
	const struct slow_call **calls = calloc(list->count, sizeof(const struct slow_call *));
	int result = calls ? 0 : error_no_memory(finder->error);

	qsort(list->items, list->count, sizeof(*list->items), by_path);
	for (size_t index = 0, count = 0; result == 0 && index < list->count; index++) {
		uint32_t path = list->items[index].path;

		calls[count++] = list->items[index].slow;
		if (index + 1 < list->count && list->items[index + 1].path == path)
			continue;
		/* The tail of a record is a queue's, which queues.c explains. */
		if (finder->profile->paths[path].kind != PATH_RECORD)
			result = find_in_path(finder, path, calls, count);
		count = 0;
	}
	free(calls);
	return result;
}

int tails_find(struct finder *finder)
{
	struct findings *tails = &finder->tails;
	struct call_list list = { 0 };
	int result = call_list_build(&list, finder->profile, CALLS_RECORDED, finder->error);

	if (result == 0 && list.count) {
		call_list_keep_outermost(&list, finder->profile);
		result = find_in_list(finder, &list);
	}
	while (tails->count &&
	       tails->items[tails->count - 1].nanos < SHARE_OF_LARGEST_MIN * tails->items[0].nanos)
		tails->count--;
	free(list.items);
	return result;
}
