/* SPDX-License-Identifier: MIT */
/* Finds the records whose waits are long beside the work, and what their consumers did meanwhile.
 */
#include "explain/findings/finder.h"
#include "explain/tail/explain.h"

#include <math.h>

#define WAIT_NANOS_MIN NANOS_PER_MILLI
#define TIMES_THE_WORK 4     /* a queue's p99, over the median time of one piece of work */
#define COUNT_TOLERANCE 0.1L /* a span that is called about once for each record does that work */
#define KNOWN_SHARE_MIN 0.3

static quantity work_nanos(const struct profile *profile, const struct path *record)
{
	quantity nanos = 0, count = record->values[METRIC_COUNT];

	for (const struct path *path = profile->paths + 1;
	     path < profile->paths + profile->path_count; path++)
		if (path->kind == PATH_SPAN &&
		    fabsl(path->values[METRIC_COUNT] - count) <= COUNT_TOLERANCE * count)
			nanos = fmaxl(nanos, path_percentile(path, PERCENTILE_50));
	return nanos;
}

/* Returns the share of the waits in which the consumer was seen in a span. */
static double describe_consumer(struct finding *finding, const struct blame_list *list)
{
	double nanos = blame_sum(list), named_nanos = 0;

	for (size_t index = 0; index < list->count; index++) {
		const struct blame *doing = &list->items[index];

		if (blame_is_other(doing) ||
		    (named_nanos > 0 && doing->nanos < EXPLAIN_SHARE_MIN * nanos))
			continue;
		caption_append(&finding->text, "", "%s in %s for %.0f%%",
			       named_nanos > 0 ? " and" : ", while its consumer was busy",
			       blame_spell(doing).text, 100 * doing->nanos / nanos);
		finding->share = fmax(finding->share, doing->nanos / nanos);
		named_nanos += doing->nanos;
	}
	if (named_nanos > 0)
		caption_append(&finding->text, "", " of the long waits");
	return named_nanos > 0 ? named_nanos / nanos : 0;
}

void queues_find(struct finder *finder, uint32_t index)
{
	const struct profile *profile = finder->profile;
	const struct path *path = &profile->paths[index];
	const struct blame_list none = { 0 },
				*list = path->notes ? &path->notes->own[OWN_CONSUMER_IN] : &none;
	quantity p99_nanos = path_percentile(path, PERCENTILE_99);
	struct finding finding;

	if (p99_nanos <= WAIT_NANOS_MIN || p99_nanos <= TIMES_THE_WORK * work_nanos(profile, path))
		return;
	finding =
		finder_start(finder, index, "queue", path->values[METRIC_TOTAL] * profile->divisor);
	caption_append(&finding.text, " ", "work waited in a queue (p50 %s, p99 %s)",
		       quantity_time(path_percentile(path, PERCENTILE_50)).text,
		       quantity_time(p99_nanos).text);
	finding.unexplained_share = 1 - describe_consumer(&finding, list);
	/* A consumer that was idle, and only slow to wake, has no backlog. */
	if (list->count && 1 - finding.unexplained_share < KNOWN_SHARE_MIN &&
	    p99_nanos < 10 * WAIT_NANOS_MIN)
		return;
	explain_rest(&finding.text, "; ", finding.unexplained_share);
	caption_append(&finding.text, "", ".");
	finding.gain = gain_of_share(path, finding.share);
	gain_describe(&finding.text, path, finding.gain);
	finder_rank(&finder->hangs_and_queues, EACH_KIND_MAX, &finding);
}
