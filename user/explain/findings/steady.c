/* SPDX-License-Identifier: MIT */
/* Finds the paths that are held up in most of their calls, and so have no tail that stands out. */
#include "explain/findings/finder.h"
#include "explain/tail/blocked.h"
#include "explain/tail/cpu_waits.h"
#include "explain/tail/memory.h"

#include <math.h>

#define SHARE_MIN 0.05L	    /* of all time in spans */
#define PATH_SHARE_MIN 0.3L /* of the time of the path's calls */
#define IN_TAIL_SHARE 0.7L  /* a path with more of its absences in slow calls has a tail instead */
#define CALL_NANOS_MIN (0.5 * NANOS_PER_MILLI)
#define LOOP_ROUNDS_MIN 10

/* One of a span's own amounts, with that of its system calls. */
struct cause_amount {
	quantity nanos;
	const char *syscall; /* the one that has most of it, or "" */
};

static struct cause_amount own_amount(const struct profile *profile, uint32_t index,
				      enum metric metric)
{
	const struct notes *notes = profile->paths[index].notes;
	const struct blame_list *names =
		notes && metric == METRIC_BLOCKED ? &notes->own[OWN_BLOCKED_IN] : NULL;
	struct cause_amount amount = { path_value(&profile->paths[index], metric), "" },
			    largest = { 0, "" };

	if (names && names->count)
		largest = (struct cause_amount){ names->items[0].nanos, names->items[0].syscall };
	profile_for_each_child(child, profile, index) {
		const struct path *path = &profile->paths[child];

		if (path->kind != PATH_SYSCALL)
			continue;
		amount.nanos += path_value(path, metric);
		if (path_value(path, metric) > largest.nanos)
			largest = (struct cause_amount){ path_value(path, metric), path->name };
	}
	amount.syscall = 2 * largest.nanos >= amount.nanos ? largest.syscall : "";
	return amount;
}

static bool is_in_tail(const struct finder *finder, uint32_t index, enum activity activity,
		       quantity nanos)
{
	const struct path *path = &finder->profile->paths[index];

	for (size_t item = 0; item < finder->in_slow_calls.count; item++) {
		const struct blame *absence = &finder->in_slow_calls.items[item];

		if (absence->activity == activity && words_count(absence->path) == path->depth &&
		    strcmp(words_last(absence->path), path->name) == 0 &&
		    strcmp(words_spell(absence->path).text,
			   lookup_title(finder->profile, index).text) == 0)
			return absence->nanos >= IN_TAIL_SHARE * nanos * finder->profile->divisor;
	}
	return false;
}

/* A span that goes round many times, or has never ended, waits for work between its rounds. */
static bool is_loop(const struct profile *profile, uint32_t index)
{
	const quantity *values = profile->paths[index].values;
	quantity rounds =
		LOOP_ROUNDS_MIN * (values[METRIC_COUNT] + values[METRIC_OPEN] / profile->divisor);

	profile_for_each_child(child, profile, index)
		if (profile->paths[child].kind == PATH_SPAN &&
		    profile->paths[child].values[METRIC_COUNT] >= rounds)
			return true;
	return values[METRIC_COUNT] <= 0;
}

static bool is_sleep(const char *syscall)
{
	return strcmp(syscall, "nanosleep") == 0 || strcmp(syscall, "clock_nanosleep") == 0;
}

static bool holds_up_each_call(const struct finder *finder, uint32_t index, quantity nanos)
{
	const quantity *values = finder->profile->paths[index].values;

	return values[METRIC_COUNT] > 0 && nanos >= CALL_NANOS_MIN * values[METRIC_COUNT] &&
	       nanos >= PATH_SHARE_MIN * finder->call_nanos[index];
}

static struct finding start_finding(const struct finder *finder, uint32_t index, quantity nanos)
{
	const struct path *path = &finder->profile->paths[index];
	struct finding finding =
		finder_start(finder, index, "blocked", nanos * finder->profile->divisor);

	finding.share = (double)fminl(1, nanos / fmaxl(1, finder->call_nanos[index]));
	finding.gain = gain_of_share(path, finding.share);
	caption_append(
		&finding.text, " ", "%s held up (p50 %s, p99 %s): %.0f%% ",
		path->values[METRIC_COUNT] * finder->profile->divisor > 1 ? "most calls are"
									  : "its one call was",
		quantity_time(path_percentile(path, PERCENTILE_50)).text,
		quantity_time(path_percentile(path, PERCENTILE_99)).text, 100 * finding.share);
	return finding;
}

static void finish_finding(struct finder *finder, uint32_t index, struct finding *finding)
{
	caption_append(&finding->text, "", ", for %s in all.", quantity_time(finding->nanos).text);
	gain_describe(&finding->text, &finder->profile->paths[index], finding->gain);
	finder_rank(&finder->steady, EACH_KIND_MAX, finding);
}

static void add_to_caption(struct finder *finder, struct findings *parts, uint32_t index,
			   struct cause_amount amount)
{
	struct finding part = { .nanos = amount.nanos };

	caption_append(&part.text, "", "%s%s%s %s (%.0Lf%%)",
		       lookup_title(finder->profile, index).text, amount.syscall[0] ? " in " : "",
		       amount.syscall, quantity_time(amount.nanos).text,
		       fminl(100, 100 * amount.nanos / finder->whole_nanos));
	finder_rank(parts, EACH_KIND_MAX, &part);
}

static void find_blocked(struct finder *finder, uint32_t index, struct cause_amount amount)
{
	const struct notes *notes = finder->profile->paths[index].notes;
	const struct memory_cause *memory = memory_cause_of(amount.syscall);
	struct finding finding;

	if (tail_is_wait_for_work(finder->profile, amount.syscall) ||
	    is_loop(finder->profile, index) ||
	    is_in_tail(finder, index, ACTIVITY_BLOCKED, amount.nanos))
		return;
	add_to_caption(finder, &finder->blocked, index, amount);
	if (is_sleep(amount.syscall) || !holds_up_each_call(finder, index, amount.nanos))
		return;
	finding = start_finding(finder, index, amount.nanos);
	if (memory)
		finding.cause = memory->kind;
	caption_append(&finding.text, "", "blocked%s%s", amount.syscall[0] ? " in " : "",
		       memory ? memory->words : amount.syscall);
	if (notes && 4 * blame_sum(&notes->blocked_by) > amount.nanos) {
		finding.cause = blocked_describe_blockers(&finding.text, &notes->blocked_by);
		finding.culprit = notes->blocked_by.items[0].culprit;
	}
	finish_finding(finder, index, &finding);
}

static void find_cpu_waits(struct finder *finder, uint32_t index, quantity nanos)
{
	const struct notes *notes = finder->profile->paths[index].notes;
	const struct blame_list none = { 0 };
	struct finding finding;

	if (!holds_up_each_call(finder, index, nanos) ||
	    is_in_tail(finder, index, ACTIVITY_RUN_QUEUE, nanos))
		return;
	finding = start_finding(finder, index, nanos);
	finding.cause = cpu_waits_describe(
		&finding.text, notes ? &notes->own[OWN_CPU_TAKEN_BY] : &none, &finding.culprit);
	finish_finding(finder, index, &finding);
}

void steady_find(struct finder *finder, uint32_t index)
{
	struct cause_amount blocked = own_amount(finder->profile, index, METRIC_BLOCKED);
	struct cause_amount waiting = own_amount(finder->profile, index, METRIC_RUN_QUEUE);
	struct cause_amount running = own_amount(finder->profile, index, METRIC_ON_CPU);
	quantity least_nanos = SHARE_MIN * finder->whole_nanos;

	if (blocked.nanos > least_nanos)
		find_blocked(finder, index, blocked);
	if (waiting.nanos > least_nanos)
		find_cpu_waits(finder, index, waiting.nanos);
	if (running.nanos > least_nanos)
		add_to_caption(finder, &finder->running, index, running);
}
