/* SPDX-License-Identifier: MIT */
/* Finds the paths that are blocked or short of a CPU in most of their calls, and not only in a
 * tail. */
#include "explain/finder.h"
#include "profile/lookup.h"

#include <math.h>

#define SHARE_MIN 0.05L	     /* of all time in spans */
#define EXPLAINED_SHARE 0.7L /* of a path's blocked time, in slow calls */

static bool is_spelled(const struct profile *profile, uint32_t index, const struct words *words)
{
	const struct path *path = &profile->paths[index];

	return words_count(words) == path->depth && strcmp(words_last(words), path->name) == 0 &&
	       strcmp(words_spell(words).text, lookup_title(profile, index).text) == 0;
}

static bool is_explained(const struct finder *finder, uint32_t index, enum metric metric,
			 quantity absent_nanos)
{
	quantity nanos = 0;

	for (size_t item = 0; item < finder->explained.count; item++)
		if (metric == METRIC_RUN_QUEUE
			    ? finder->explained.items[item].activity == ACTIVITY_RUN_QUEUE
			    : is_spelled(finder->profile, index,
					 finder->explained.items[item].path))
			nanos += finder->explained.items[item].nanos;
	return nanos >= EXPLAINED_SHARE * absent_nanos * finder->profile->divisor;
}

/* Returns a span's own amount plus its system calls'. `*largest` is the one that has most. */
static quantity own_amount(const struct profile *profile, uint32_t index, enum metric metric,
			   const struct path **largest)
{
	quantity amount = profile->paths[index].values[metric];

	*largest = NULL;
	profile_for_each_child(child, profile, index) {
		const struct path *path = &profile->paths[child];

		if (path->kind != PATH_SYSCALL)
			continue;
		amount += path->values[metric];
		if (!*largest || path->values[metric] > (*largest)->values[metric])
			*largest = path;
	}
	if (*largest && 2 * (*largest)->values[metric] < amount)
		*largest = NULL;
	return amount;
}

static void find_bulk(struct finder *finder, uint32_t index, enum metric metric, const char *doing)
{
	const struct profile *profile = finder->profile;
	const struct notes *notes = profile->paths[index].notes;
	const struct path *syscall;
	struct finding finding;

	finding.nanos = own_amount(profile, index, metric, &syscall);
	if (finding.nanos <= SHARE_MIN * finder->whole_nanos ||
	    (metric != METRIC_ON_CPU && is_explained(finder, index, metric, finding.nanos)))
		return;
	finding.text.text[0] = '\0';
	if (metric == METRIC_ON_CPU) {
		caption_append(&finding.text, "", "%s%s%s %s (%.0Lf%%)",
			       lookup_title(profile, index).text, syscall ? " in " : "",
			       syscall ? syscall->name : "", quantity_time(finding.nanos).text,
			       fminl(100, 100 * finding.nanos / finder->whole_nanos));
		finder_rank(&finder->running, EACH_KIND_MAX, &finding);
		return;
	}
	caption_append(&finding.text, "", "%s: %s %s, %.0Lf%% of all time in spans",
		       lookup_title(profile, index).text, quantity_time(finding.nanos).text, doing,
		       fminl(100, 100 * finding.nanos / finder->whole_nanos));
	if (metric == METRIC_BLOCKED && notes && notes->blocked_by.count &&
	    4 * notes->blocked_by.items[0].nanos > finding.nanos)
		caption_append(&finding.text, ", ", "behind %s",
			       blame_spell_with_culprit(notes->blocked_by.items).text);
	else if (syscall && metric == METRIC_BLOCKED)
		caption_append(
			&finding.text, ", ", "mostly in %s (x%s)", syscall->name,
			quantity_count(syscall->values[METRIC_COUNT] + syscall->values[METRIC_OPEN])
				.text);
	caption_append(&finding.text, "", ".");
	finding.nanos *= profile->divisor;
	finder_rank(&finder->others, EACH_KIND_MAX, &finding);
}

void bulk_find(struct finder *finder, uint32_t index)
{
	find_bulk(finder, index, METRIC_BLOCKED, "blocked");
	find_bulk(finder, index, METRIC_RUN_QUEUE, "waiting for a CPU");
	find_bulk(finder, index, METRIC_ON_CPU, NULL);
}
