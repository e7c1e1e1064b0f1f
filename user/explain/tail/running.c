/* SPDX-License-Identifier: MIT */
#include "explain/tail/running.h"

#include "explain/tail/memory.h"
#include "explain/tail/stacks.h"

#include <math.h>
#include <stdlib.h>

/*
 * If the samples cover less of the time on a CPU than this, the thread did not really run for all
 * of it, as when a hypervisor pauses the machine.
 */
#define COVERAGE_MIN 0.6
#define SECOND_SHARE_MIN 0.3
#define BLOCKED_SHARE_MIN 0.85

/* What a sample was doing. The memory causes come first. */
enum work {
	WORK_CODE = MEMORY_CAUSES,
	WORK_SPINNING,
	WORK_IN_BLOCKING_CALL, /* plus the index of the cause that blocks in that system call */
	WORK_KINDS = WORK_IN_BLOCKING_CALL + TAIL_CAUSES_MAX
};

struct study {
	const struct tail *tail;
	struct stacks stacks[WORK_KINDS];
	double sampled_nanos, cpu_nanos;
	double usual_nanos; /* the part of the time on a CPU that ordinary calls have too */
};

static int work_of(const struct tail *tail, const struct blame *sample)
{
	const struct memory_cause *memory = memory_cause_of(sample->syscall);

	if (memory)
		return (int)(memory - memory_causes);
	if (sample->activity == ACTIVITY_SPINNING)
		return WORK_SPINNING;
	for (size_t index = 0; sample->syscall[0] && index < tail->cause_count; index++)
		if (strcmp(sample->syscall, tail->causes[index].syscall) == 0)
			return WORK_IN_BLOCKING_CALL + (int)index;
	return WORK_CODE;
}

/* The samples of a call that was slow for another reason show only its usual work. */
static double unusual_nanos(const struct tail *tail, size_t call)
{
	double nanos = tail_extra_cpu_nanos(tail, tail->calls[call]);

	return nanos > tail->usual_cpu_nanos ? nanos : 0;
}

static int gather(struct study *study, struct error *error)
{
	const struct tail *tail = study->tail;

	for (size_t call = 0; call < tail->count; call++) {
		const struct blame_list *ran = &tail->calls[call]->ran;

		if (unusual_nanos(tail, call) <= 0)
			continue;
		study->usual_nanos += tail->usual_cpu_nanos;
		study->cpu_nanos += tail->usual_cpu_nanos + unusual_nanos(tail, call);
		for (size_t index = 0; index < ran->count; index++) {
			if (stacks_add(&study->stacks[work_of(tail, &ran->items[index])],
				       &ran->items[index], error))
				return -1;
			study->sampled_nanos += ran->items[index].nanos;
		}
	}
	return 0;
}

/* The samples of the calls' usual work are taken to be in code, and count for nothing. */
static double weight_of(const struct study *study, int work)
{
	double code_nanos = study->stacks[WORK_CODE].nanos;

	if (work != WORK_CODE || code_nanos <= 0)
		return 1;
	return fmax(0,
		    1 - study->usual_nanos / study->cpu_nanos * study->sampled_nanos / code_nanos);
}

/* A call that no sample fell in is taken to be like the others. */
static double share_of_call(const struct study *study, size_t call, int work)
{
	const struct blame_list *ran = &study->tail->calls[call]->ran;
	double nanos = 0, all_nanos = 0;

	for (size_t index = 0; index < ran->count; index++) {
		int its_work = work_of(study->tail, &ran->items[index]);
		double its_nanos = ran->items[index].nanos * weight_of(study, its_work);

		nanos += its_work == work ? its_nanos : 0;
		all_nanos += its_nanos;
	}
	if (all_nanos > 0)
		return nanos / all_nanos;
	all_nanos = study->sampled_nanos -
		    study->stacks[WORK_CODE].nanos * (1 - weight_of(study, WORK_CODE));
	return study->stacks[work].nanos * weight_of(study, work) / fmax(1, all_nanos);
}

static void describe_code(struct caption *text, const struct stack_line *line, size_t own_depth)
{
	if (line->span_depth > own_depth)
		caption_append(text, ", ", "mostly in %s", line->span.text);
	if (line->functions.text[0])
		caption_append(text, ", ", "running %s", line->functions.text);
	if (line->syscall[0])
		caption_append(text, ", ", "in the system call %s", line->syscall);
	if (line->functions.text[0])
		caption_append(text, ", ", "%s",
			       line->is_unusual ? "which ordinary calls hardly run"
						: "for longer than ordinary calls do");
}

static int describe(struct tail_cause *cause, const struct tail *tail, struct stacks *stacks,
		    int work, struct error *error)
{
	size_t own_depth = words_count(tail->calls[0]->path);
	struct stack_line line;

	if (stacks_take_line(stacks, &line, error))
		return -1;
	if (work != WORK_CODE) {
		if (work == WORK_SPINNING)
			caption_append(&cause->text, "", "spinning on a lock");
		if (line.span_depth && (work == WORK_SPINNING || !cause->text.text[0]))
			caption_append(&cause->text, " ", "in %s", line.span.text);
		if (line.functions.text[0])
			caption_append(&cause->text, ", ", "at %s", line.functions.text);
		return 0;
	}
	caption_append(&cause->text, "", "on a CPU");
	describe_code(&cause->text, &line, own_depth);
	if (stacks_take_line(stacks, &line, error))
		return -1;
	if (line.nanos > SECOND_SHARE_MIN * stacks->nanos &&
	    (line.span_depth > own_depth || line.functions.text[0])) {
		caption_append(&cause->text, ", ", "and besides");
		describe_code(&cause->text, &line, own_depth);
	}
	return 0;
}

/* Names the deepest span that must hold most of the running time, however long it was off its CPU.
 */
static int describe_by_spans(struct tail_cause *cause, const struct tail *tail, struct error *error)
{
	struct blame_list spans = { 0 };
	const struct words *deepest = NULL;
	double enough = -cause->nanos / 2;
	int result = 0;

	for (size_t call = 0; call < tail->count; call++) {
		const struct slow_call *slow = tail->calls[call];

		if (cause->nanos_by_call[call] <= 0)
			continue;
		enough += tail_busy_nanos(tail, slow) - tail->usual_cpu_nanos;
		for (size_t index = 0; result == 0 && index < slow->step_count; index++)
			if (slow->steps[index].kind == STEP_SPAN)
				result = blame_add(
					&spans,
					&(struct blame){
						.path = slow->steps[index].path,
						.nanos =
							(double)slow->steps[index].duration_nanos },
					error);
	}
	for (size_t index = 0; index < spans.count; index++)
		if (spans.items[index].nanos >= enough &&
		    words_count(spans.items[index].path) > words_count(deepest))
			deepest = spans.items[index].path;
	caption_append(&cause->text, "", "on a CPU%s%s", deepest ? ", mostly in " : "",
		       words_spell(deepest).text);
	blame_release(&spans);
	return result;
}

static int find_without_samples(struct tail *tail, struct error *error)
{
	struct tail_cause *cause = tail_add_cause(tail, "cpu", error);

	if (!cause)
		return -1;
	cause->is_everyday = true;
	for (size_t call = 0; call < tail->count; call++)
		tail_charge(cause, call, unusual_nanos(tail, call));
	return describe_by_spans(cause, tail, error);
}

static struct tail_cause *cause_of(struct tail *tail, int work, struct error *error)
{
	if (work >= WORK_IN_BLOCKING_CALL)
		return &tail->causes[work - WORK_IN_BLOCKING_CALL];
	if (work < MEMORY_CAUSES)
		return tail_cause_of_kind(tail, memory_causes[work].kind, error);
	return tail_add_cause(tail, work == WORK_CODE ? "cpu" : "spinning", error);
}

static int find_work(struct tail *tail, struct study *study, int work, struct error *error)
{
	double coverage = study->sampled_nanos / study->cpu_nanos, blocked_nanos;
	struct tail_cause *cause = cause_of(tail, work, error);

	if (!cause)
		return -1;
	blocked_nanos = cause->nanos;
	cause->is_everyday = coverage < COVERAGE_MIN && blocked_nanos <= 0;
	for (size_t call = 0; call < tail->count; call++)
		tail_charge(cause, call,
			    unusual_nanos(tail, call) * share_of_call(study, call, work) *
				    (coverage < COVERAGE_MIN ? coverage : 1));
	if (work < WORK_IN_BLOCKING_CALL)
		return describe(cause, tail, &study->stacks[work], work, error);
	if (blocked_nanos < BLOCKED_SHARE_MIN * cause->nanos)
		caption_append(&cause->text, ", ", "with %.0f%% of that on a CPU in the same call",
			       100 * (1 - blocked_nanos / cause->nanos));
	return 0;
}

/* So far such a cause has only its place as text. */
static void name_memory_causes(struct tail *tail)
{
	for (struct tail_cause *cause = tail->causes; cause < tail->causes + tail->cause_count;
	     cause++) {
		for (int index = 0; index < MEMORY_CAUSES; index++) {
			struct caption text = { "" };

			if (strcmp(cause->kind, memory_causes[index].kind) != 0)
				continue;
			caption_append(&text, "", "in %s (%s)%s%s", memory_causes[index].words,
				       quantity_time(cause->nanos).text,
				       cause->text.text[0] ? ", " : "", cause->text.text);
			cause->text = text;
		}
	}
}

int running_find(struct tail *tail, struct error *error)
{
	struct study study = { .tail = tail };
	int result = gather(&study, error);

	if (result == 0 && study.sampled_nanos <= 0)
		result = find_without_samples(tail, error);
	for (int work = 0; result == 0 && work < WORK_KINDS; work++)
		if (study.stacks[work].nanos > 0)
			result = find_work(tail, &study, work, error);
	name_memory_causes(tail);
	for (int work = 0; work < WORK_KINDS; work++)
		free(study.stacks[work].items);
	return result;
}
