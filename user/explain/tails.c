/* SPDX-License-Identifier: MIT */
/* Finds the paths whose slow calls matter, and says where those calls' time went. */
#include "explain/explain.h"
#include "explain/finder.h"
#include "explain/gain.h"
#include "profile/lookup.h"

#include <math.h>

#define TAIL_SHARE_MIN 0.02L /* of the largest tail */
#define PATH_SHARE_MIN 0.02L /* of the path's time; any machine holds up a call now and then */

static int find_tail(struct finder *finder, uint32_t index, const struct explanation *explanation,
		     const struct call_list *list)
{
	const struct path *path = &finder->profile->paths[index];
	struct finding finding = { explanation->nanos, { "" } };
	struct caption why = explanation_text(explanation);

	caption_append(&finding.text, "", "%s: %s slow %s of %s took %s (p50 %s, max %s)",
		       lookup_title(finder->profile, index).text,
		       quantity_count(explanation->calls).text,
		       explanation->calls == 1 ? "call" : "calls",
		       quantity_count(fmaxl(path->values[METRIC_COUNT] * finder->profile->divisor,
					    explanation->calls))
			       .text,
		       quantity_time(explanation->nanos).text,
		       quantity_time(path_percentile(path, PERCENTILE_50)).text,
		       quantity_time(path->values[METRIC_MAX]).text);
	caption_append(&finding.text, "", "%s%s.", why.text[0] ? ": " : "", why.text);
	if (finding.nanos < PATH_SHARE_MIN * path->values[METRIC_TOTAL] * finder->profile->divisor)
		return 0;
	if (gain_describe(&finding.text, finder->profile, index, explanation, list, finder->error))
		return -1;
	finder_rank(&finder->tails, EACH_KIND_MAX, &finding);
	return blame_merge(&finder->explained, &explanation->absences, 1, finder->error);
}

/* The tail of a record is a queue's, which queues.c explains. */
int tails_find(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	struct explanation *by_path = calloc(profile->path_count, sizeof(*by_path));
	struct call_list list = { 0 };
	int result = by_path ? call_list_build(&list, profile, CALLS_RECORDED, finder->error)
			     : error_no_memory(finder->error);

	if (result == 0)
		call_list_keep_outermost(&list, profile);
	for (size_t index = 0; result == 0 && index < list.count; index++)
		if (profile->paths[list.items[index].path].kind != PATH_RECORD)
			result = explanation_add(&by_path[list.items[index].path],
						 list.items[index].slow, finder->error);
	for (uint32_t index = 1; by_path && index < profile->path_count; index++) {
		if (result == 0 && by_path[index].calls)
			result = find_tail(finder, index, &by_path[index], &list);
		explanation_release(&by_path[index]);
	}
	while (finder->tails.count && finder->tails.items[finder->tails.count - 1].nanos <
					      TAIL_SHARE_MIN * finder->tails.items[0].nanos)
		finder->tails.count--;
	free(by_path);
	free(list.items);
	return result;
}
