/* SPDX-License-Identifier: MIT */
#include "explain/explain.h"

#include <math.h>

#define PARTS_MAX 3
#define SHARE_MIN 0.15 /* a smaller part is mentioned only above this share */
#define KNOWN_SHARE_MIN 0.05
#define UNEXPLAINED_SHARE_MIN 0.05

static int add_step(struct explanation *explanation, const struct step *step, struct error *error)
{
	struct blame item = { .path = step->path, .nanos = (double)step->duration_nanos };

	if (step->kind == STEP_SPAN)
		return blame_add(&explanation->spans, &item, error);
	if (step->kind == STEP_RUN_QUEUE)
		item = (struct blame){ .activity = ACTIVITY_RUN_QUEUE, .nanos = item.nanos };
	else if (step->kind == STEP_BLOCKED)
		item.activity = ACTIVITY_BLOCKED;
	else
		return 0;
	memcpy(item.syscall, step->syscall, sizeof(item.syscall));
	if (step->held_up && blame_add(&explanation->held_up, &item, error))
		return -1;
	return blame_add(&explanation->absences, &item, error);
}

int explanation_add(struct explanation *explanation, const struct slow_call *slow,
		    struct error *error)
{
	double nanos = (double)slow->call.duration_nanos;
	double on_cpu_nanos = nanos - (double)slow->blocked_nanos - (double)slow->run_queue_nanos;

	for (size_t index = 0; index < slow->step_count; index++) {
		if (slow->steps[index].kind == STEP_WAIT)
			nanos -= (double)slow->steps[index].duration_nanos;
		if (slow->has_split && add_step(explanation, &slow->steps[index], error))
			return -1;
	}
	explanation->calls++;
	explanation->nanos += fmax(0, nanos);
	if (!slow->has_split)
		return 0;
	explanation->split_nanos += fmax(0, nanos);
	explanation->on_cpu_nanos += fmax(0, fmin(nanos, on_cpu_nanos));
	if (blame_merge(&explanation->cpu_taken_by, &slow->cpu_taken_by, 1, error))
		return -1;
	return blame_merge(&explanation->behind, &slow->blocked_by, 1, error);
}

static void start_part(struct caption *text, const struct explanation *explanation, double nanos)
{
	caption_append(text, "; ", "%.0f%% ", fmin(100, 100 * nanos / explanation->split_nanos));
}

/* Only the last turn of each wait is known, so a cause must have most of those. */
static const struct blame *main_cause(const struct blame_list *causes, double waited_nanos)
{
	double known_nanos = 0;

	for (size_t index = 0; index < causes->count; index++)
		known_nanos += causes->items[index].nanos;
	return known_nanos > KNOWN_SHARE_MIN * waited_nanos &&
			       3 * causes->items[0].nanos > known_nanos
		       ? causes->items
		       : NULL;
}

static void describe_run_queue(struct caption *text, const struct blame_list *causes, double nanos)
{
	const struct blame *cause = main_cause(causes, nanos);

	if (cause && cause->period_nanos)
		caption_append(text, "", "throttled by %s", blame_spell(cause).text);
	else if (cause)
		caption_append(text, "", "waiting for a CPU, taken by %s",
			       blame_spell_with_culprit(cause).text);
	else
		caption_append(text, "", "waiting for a CPU");
}

static void describe_absence(struct caption *text, const struct explanation *explanation,
			     const struct blame *absence)
{
	const struct blame *held_up =
		explanation->held_up.count ? explanation->held_up.items : NULL;
	const struct blame_list *behind = &explanation->behind;

	start_part(text, explanation, absence->nanos);
	if (absence->activity == ACTIVITY_RUN_QUEUE) {
		describe_run_queue(text, &explanation->cpu_taken_by, absence->nanos);
	} else if (held_up && behind->count && words_equal(held_up->path, absence->path) &&
		   strcmp(held_up->syscall, absence->syscall) == 0 &&
		   4 * held_up->nanos > absence->nanos) {
		caption_append(text, "", "blocked in %s, behind %s",
			       words_spell(absence->path).text,
			       blame_spell_with_culprit(&behind->items[0]).text);
		if (behind->count > 1 &&
		    behind->items[1].nanos > 2 * SHARE_MIN * behind->items[0].nanos)
			caption_append(text, "", " and %s",
				       blame_spell_with_culprit(&behind->items[1]).text);
	} else {
		caption_append(text, "", "blocked in %s%s%s", words_spell(absence->path).text,
			       absence->syscall[0] ? " in " : "", absence->syscall);
	}
}

/*
 * Names the deepest span that must hold most of the running time, however long it was off its CPU.
 */
static void describe_running(struct caption *text, const struct explanation *explanation)
{
	double enough = explanation->split_nanos - explanation->on_cpu_nanos / 2;
	const struct words *deepest = NULL;

	for (size_t index = 0; index < explanation->spans.count; index++) {
		const struct blame *span = &explanation->spans.items[index];

		if (span->nanos >= enough && words_count(span->path) > words_count(deepest))
			deepest = span->path;
	}
	start_part(text, explanation, explanation->on_cpu_nanos);
	caption_append(text, "", "on a CPU%s%s", deepest ? ", mostly in " : "",
		       words_spell(deepest).text);
}

struct caption explanation_text(const struct explanation *explanation)
{
	const struct blame_list *absences = &explanation->absences;
	double running_nanos = explanation->on_cpu_nanos;
	struct caption text = { "" };
	double left_nanos = explanation->nanos;
	size_t next = 0;

	for (int part = 0; part < PARTS_MAX && explanation->split_nanos > 0; part++) {
		double absent_nanos = next < absences->count ? absences->items[next].nanos : 0;

		if (fmax(absent_nanos, running_nanos) <=
		    (part ? SHARE_MIN * explanation->split_nanos : 0))
			break;
		left_nanos -= fmax(absent_nanos, running_nanos);
		if (next < absences->count && absent_nanos > running_nanos) {
			describe_absence(&text, explanation, &absences->items[next++]);
		} else {
			describe_running(&text, explanation);
			running_nanos = 0;
		}
	}
	if (text.text[0] && left_nanos > UNEXPLAINED_SHARE_MIN * explanation->nanos)
		caption_append(&text, "; ", "%.0f%% unexplained",
			       100 * left_nanos / explanation->nanos);
	return text;
}

void explanation_release(struct explanation *explanation)
{
	blame_release(&explanation->absences);
	blame_release(&explanation->held_up);
	blame_release(&explanation->behind);
	blame_release(&explanation->spans);
	blame_release(&explanation->cpu_taken_by);
}

int explain_call(const struct slow_call *slow, struct caption *text, struct error *error)
{
	struct explanation explanation = { 0 };
	int result = explanation_add(&explanation, slow, error);

	*text = explanation_text(&explanation);
	explanation_release(&explanation);
	return result;
}
