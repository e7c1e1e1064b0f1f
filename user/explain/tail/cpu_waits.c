/* SPDX-License-Identifier: MIT */
#include "explain/tail/cpu_waits.h"

#define SECOND_SHARE_MIN 0.3 /* of the first taker's time */

/* Only the last turn in each wait has a name, and those turns are taken to be like the rest. */
const char *cpu_waits_describe(struct caption *text, const struct blame_list *causes,
			       struct culprit *culprit)
{
	const struct blame *named[2] = { NULL };

	for (size_t index = 0; index < causes->count && !named[1]; index++)
		if (!blame_is_other(&causes->items[index]))
			named[named[0] != NULL] = &causes->items[index];
	if (named[0] && named[0]->period_nanos) {
		caption_append(text, "", "throttled by %s", blame_spell(named[0]).text);
		return "throttled";
	}
	caption_append(text, "", "waiting for a CPU");
	if (!named[0])
		return "cpuWait";
	*culprit = named[0]->culprit;
	caption_append(text, ", ", "taken by %s", blame_spell_with_culprit(named[0]).text);
	if (named[1] && !named[1]->period_nanos &&
	    named[1]->nanos > SECOND_SHARE_MIN * named[0]->nanos)
		caption_append(text, "", " and %s", blame_spell_with_culprit(named[1]).text);
	return "cpuTaken";
}

static int find_one(struct tail *tail, bool is_quota, struct error *error)
{
	struct tail_cause *cause = tail_add_cause(tail, "", error);
	struct blame_list causes = { 0 };
	int result = cause ? 0 : -1;

	for (size_t call = 0; result == 0 && call < tail->count; call++) {
		const struct blame_list *list = &tail->calls[call]->cpu_taken_by;
		double throttled = 0;

		for (size_t index = 0; result == 0 && index < list->count; index++) {
			throttled += list->items[index].period_nanos ? list->items[index].nanos : 0;
			if ((list->items[index].period_nanos != 0) == is_quota)
				result = blame_add(&causes, &list->items[index], error);
		}
		tail_charge(cause, call,
			    is_quota ? throttled
				     : tail_run_queue_nanos(tail->calls[call]) -
					       tail_waking_nanos(tail->calls[call]) - throttled);
	}
	if (result == 0) {
		/* A few takers do not explain waits that were mostly for an idle CPU to wake. */
		if (2 * blame_sum(&causes) < cause->nanos)
			blame_release(&causes);
		cause->kind = cpu_waits_describe(&cause->text, &causes, &cause->culprit);
		cause->is_everyday = !is_quota;
	}
	blame_release(&causes);
	return result;
}

int cpu_waits_find(struct tail *tail, struct error *error)
{
	return find_one(tail, true, error) ? -1 : find_one(tail, false, error);
}
