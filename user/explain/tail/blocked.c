/* SPDX-License-Identifier: MIT */
#include "explain/tail/blocked.h"

#include "explain/tail/memory.h"

#define PLACES_MAX 5
#define HELD_UP_SHARE_MIN 0.25 /* of a place's time, for its blockers to be named */
#define SECOND_SHARE_MIN 0.3   /* of the first blocker's time */

/* A place is a span and a system call in which calls were blocked. */
static int list_places(const struct tail *tail, struct blame_list *places, struct error *error)
{
	for (size_t call = 0; call < tail->count; call++) {
		const struct slow_call *slow = tail->calls[call];

		for (size_t index = 0; slow->has_split && index < slow->step_count; index++) {
			const struct step *step = &slow->steps[index];
			struct blame place = { .path = step->path,
					       .activity = ACTIVITY_BLOCKED,
					       .nanos = (double)step->duration_nanos };

			if (step->kind != STEP_BLOCKED ||
			    tail_is_wait_for_work(tail->profile, step->syscall))
				continue;
			memcpy(place.syscall, step->syscall, sizeof(place.syscall));
			if (blame_add(places, &place, error))
				return -1;
		}
	}
	return 0;
}

/* A place gets its share of the call's blockers, and of the time that the call took to wake. */
static int charge_call(struct tail_cause *cause, const struct tail *tail, size_t call,
		       const struct blame *place, struct blame_list *blockers, struct error *error)
{
	const struct slow_call *slow = tail->calls[call];
	double held_up = 0, held_up_here = 0, blocks = 0, blocks_here = 0;

	for (size_t index = 0; slow->has_split && index < slow->step_count; index++) {
		const struct step *step = &slow->steps[index];
		double nanos = (double)step->duration_nanos;

		if (step->kind != STEP_BLOCKED)
			continue;
		blocks += (double)step->count;
		held_up += step->held_up ? nanos : 0;
		if (!words_equal(step->path, place->path) ||
		    strcmp(step->syscall, place->syscall) != 0)
			continue;
		held_up_here += step->held_up ? nanos : 0;
		blocks_here += (double)step->count;
		tail_charge(cause, call, nanos);
	}
	if (blocks_here > 0)
		tail_charge(cause, call, tail_waking_nanos(slow) * blocks_here / blocks);
	return held_up_here > 0
		       ? blame_merge(blockers, &slow->blocked_by, held_up_here / held_up, error)
		       : 0;
}

const char *blocked_describe_blockers(struct caption *text, const struct blame_list *blockers)
{
	caption_append(text, ", ", "behind %s", blame_spell_with_culprit(blockers->items).text);
	if (blockers->count > 1 &&
	    blockers->items[1].nanos > SECOND_SHARE_MIN * blockers->items[0].nanos)
		caption_append(text, "", " and %s",
			       blame_spell_with_culprit(&blockers->items[1]).text);
	return blockers->items[0].is_outsider ? "process" : "thread";
}

static bool is_held_up_at(const struct blame *place, const struct blame_list *blockers)
{
	return blockers->count && blame_sum(blockers) > HELD_UP_SHARE_MIN * place->nanos;
}

/* A futex says only that there was a lock, which the blocker makes plain. */
static void describe(struct tail_cause *cause, const struct blame *place,
		     const struct blame_list *blockers)
{
	bool is_held_up = is_held_up_at(place, blockers);
	bool names_call =
		place->syscall[0] && !(is_held_up && strcmp(place->syscall, "futex") == 0);

	caption_append(&cause->text, "", "blocked in %s%s%s", words_spell(place->path).text,
		       names_call ? " in " : "", names_call ? place->syscall : "");
	memcpy(cause->syscall, place->syscall, sizeof(cause->syscall));
	if (!is_held_up)
		return;
	cause->kind = blocked_describe_blockers(&cause->text, blockers);
	cause->culprit = blockers->items[0].culprit;
}

static int find_at(struct tail *tail, const struct blame *place, struct error *error)
{
	const struct memory_cause *memory = memory_cause_of(place->syscall);
	struct tail_cause *cause = memory ? tail_cause_of_kind(tail, memory->kind, error)
					  : tail_add_cause(tail, "blocked", error);
	struct blame_list blockers = { 0 };
	int result = cause ? 0 : -1;

	for (size_t call = 0; result == 0 && call < tail->count; call++)
		result = charge_call(cause, tail, call, place, &blockers, error);
	if (result == 0 && !memory)
		describe(cause, place, &blockers);
	if (result == 0 && memory && !cause->text.text[0]) {
		caption_append(&cause->text, "", "in %s", words_spell(place->path).text);
		if (is_held_up_at(place, &blockers)) {
			blocked_describe_blockers(&cause->text, &blockers);
			cause->culprit = blockers.items[0].culprit;
		}
	}
	blame_release(&blockers);
	return result;
}

int blocked_find(struct tail *tail, struct error *error)
{
	struct blame_list places = { 0 };
	int result = list_places(tail, &places, error);

	for (size_t index = 0; result == 0 && index < places.count && index < PLACES_MAX; index++)
		if (!blame_is_other(&places.items[index]))
			result = find_at(tail, &places.items[index], error);
	blame_release(&places);
	return result;
}
