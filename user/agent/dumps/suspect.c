/* SPDX-License-Identifier: MIT */
#include "agent/dumps/suspect.h"

#include "base/array.h"
#include "profile/lookup.h"
#include "profile/waits.h"

/*
 * For each watched quantity, a later row is better evidence. A row with no metric means an open
 * call.
 */
static const struct evidence {
	const char *watch;
	enum metric metric;
	const char *before, *after;
} evidences[] = {
	{ "crash", METRIC_KINDS, "was open", "when the process died" },
	{ "oom", METRIC_KINDS, "was open", "when the process died" },
	{ "oom", METRIC_MINOR_FAULTS, "touched the most new memory, with", "page faults" },
	{ "oom", METRIC_IN_USE, "holds the most memory,",
	  "that it allocated and that is not freed" },
	{ "rss", METRIC_MINOR_FAULTS, "touched the most new memory, with", "page faults" },
	{ "rss", METRIC_IN_USE, "holds the most memory,",
	  "that it allocated and that is not freed" },
	{ "cpu", METRIC_NET, "took the most time,", "on a CPU or not" },
	{ "cpu", METRIC_ON_CPU, "ran the most,", "on a CPU" },
	{ "threads", METRIC_OPEN, "has the most threads,", "of them" },
};

json_t *suspect_path(const struct profile *window, uint32_t index)
{
	json_t *names = json_array();

	for (; index; index = window->paths[index].parent)
		json_array_insert_new(names, 0, json_string(window->paths[index].name));
	return names;
}

static bool is_span(const struct path *path)
{
	return path->kind == PATH_SPAN || path->kind == PATH_WAIT;
}

/* Returns a span's amount with that of its system calls and frames, but not of its child spans. */
static quantity own_amount(const struct profile *window, uint32_t index, enum metric metric)
{
	quantity amount = path_value(&window->paths[index], metric);

	if (metric == METRIC_NET && waits_includes(window, index))
		return 0;
	profile_for_each_child(child, window, index)
		amount -= is_span(&window->paths[child]) ? path_value(&window->paths[child], metric)
							 : 0;
	return amount;
}

/*
 * Returns the path's depth if the thread that died had it open. If that thread is not known, any
 * thread of the process counts.
 */
static quantity depth_at_death(const struct suspect *suspect, const struct path *path)
{
	for (size_t index = 0; path->notes && index < path->notes->open.count; index++) {
		const struct call *call = &path->notes->open.calls[index];

		if (call->pid == reason_number(suspect->reason, "pid") &&
		    (json_object_get(suspect->reason, "tid")
			     ? call->tid == reason_number(suspect->reason, "tid")
			     : path->kind != PATH_WAIT))
			return path->depth;
	}
	return 0;
}

static void weigh(struct suspect *suspect, const struct profile *window,
		  const struct evidence *evidence)
{
	bool is_open_call = evidence->metric == METRIC_KINDS;
	int rank = (int)(evidence - evidences) + 1;
	quantity score = 0;
	uint32_t best = 0;

	for (uint32_t index = 1; index < window->path_count; index++) {
		quantity amount = !is_span(&window->paths[index]) ? 0
				  : is_open_call ? depth_at_death(suspect, &window->paths[index])
						 : own_amount(window, index, evidence->metric);

		if (amount > score) {
			score = amount;
			best = index;
		}
	}
	/* When the evidence is an open call, a later window replaces an earlier one. */
	if (!best || rank < suspect->rank ||
	    (rank == suspect->rank && !is_open_call && score <= suspect->score))
		return;
	suspect->rank = rank;
	suspect->score = score;
	json_decref(suspect->found);
	suspect->found = json_pack(
		"{soso*}", "path", suspect_path(window, best), "text",
		json_sprintf("%s %s %s %s", lookup_title(window, best).text, evidence->before,
			     !is_open_call ? metric_text(evidence->metric, score).text
			     : json_object_get(suspect->reason, "tid") ? "on the thread at fault"
								       : "on some thread",
			     evidence->after));
}

void suspect_consider(struct suspect *suspect, const struct profile *window)
{
	for (size_t index = 0; index < ARRAY_LENGTH(evidences); index++)
		if (strcmp(evidences[index].watch, reason_text(suspect->reason, "watch")) == 0)
			weigh(suspect, window, &evidences[index]);
}
