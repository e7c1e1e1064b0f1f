/* SPDX-License-Identifier: MIT */
#include "explain/findings.h"

#include "base/text.h"
#include "explain/explain.h"
#include "profile/call_list.h"
#include "profile/lookup.h"
#include "profile/regroup.h"
#include "profile/split.h"
#include "profile/waits.h"

#include <math.h>

/* Limits each kind of finding, so that neither crowds the other out. */
#define EACH_KIND_MAX (FINDINGS_MAX / 2)
#define SHARE_MIN 0.05L	     /* of all time in spans */
#define TAIL_SHARE_MIN 0.02L /* of the largest tail */
#define EXPLAINED_SHARE 0.7L /* of a path's blocked time, in slow calls */
#define HUNG_NANOS_MIN NANOS_PER_SECOND
#define LOOP_SYSCALLS 10
#define HINT_TIMES_P99 10
#define HINT_NANOS_MIN NANOS_PER_MILLI

struct finder {
	struct profile *profile; /* a copy, with no labels or waits */
	struct findings tails, others, running;
	struct blame_list explained; /* the absences of slow calls */
	quantity whole_nanos;
	struct error *error;
};

static void rank(struct findings *findings, size_t most, const struct finding *finding)
{
	size_t position = findings->count;

	for (; position > 0 && findings->items[position - 1].nanos < finding->nanos; position--)
		if (position < most)
			findings->items[position] = findings->items[position - 1];
	if (position < most)
		findings->items[position] = *finding;
	findings->count += findings->count < most;
}

static int find_tail(struct finder *finder, uint32_t index, const struct explanation *explanation)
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
	rank(&finder->tails, EACH_KIND_MAX, &finding);
	return blame_merge(&finder->explained, &explanation->absences, 1, finder->error);
}

/* A queue grows because its consumers are slow, so records' tails are not findings. */
static int find_tails(struct finder *finder)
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
			result = find_tail(finder, index, &by_path[index]);
		explanation_release(&by_path[index]);
	}
	while (finder->tails.count && finder->tails.items[finder->tails.count - 1].nanos <
					      TAIL_SHARE_MIN * finder->tails.items[0].nanos)
		finder->tails.count--;
	free(by_path);
	free(list.items);
	return result;
}

static bool is_spelled(const struct profile *profile, uint32_t index, const struct words *words)
{
	const struct path *path = &profile->paths[index];

	return words_count(words) == path->depth && strcmp(words_last(words), path->name) == 0 &&
	       strcmp(words_spell(words).text, lookup_title(profile, index).text) == 0;
}

static bool is_explained(const struct finder *finder, uint32_t index, quantity blocked_nanos)
{
	quantity nanos = 0;

	for (size_t item = 0; item < finder->explained.count; item++)
		if (is_spelled(finder->profile, index, finder->explained.items[item].path))
			nanos += finder->explained.items[item].nanos;
	return nanos >= EXPLAINED_SHARE * blocked_nanos * finder->profile->divisor;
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
	    (metric == METRIC_BLOCKED && is_explained(finder, index, finding.nanos)))
		return;
	finding.text.text[0] = '\0';
	if (metric == METRIC_ON_CPU) {
		caption_append(&finding.text, "", "%s%s%s %s (%.0Lf%%)",
			       lookup_title(profile, index).text, syscall ? " in " : "",
			       syscall ? syscall->name : "", quantity_time(finding.nanos).text,
			       fminl(100, 100 * finding.nanos / finder->whole_nanos));
		rank(&finder->running, EACH_KIND_MAX, &finding);
		return;
	}
	caption_append(&finding.text, "", "%s: %s %s, %.0Lf%% of all time in spans",
		       lookup_title(profile, index).text, quantity_time(finding.nanos).text, doing,
		       fminl(100, 100 * finding.nanos / finder->whole_nanos));
	if (metric == METRIC_BLOCKED && notes && notes->blocked_by.count &&
	    4 * notes->blocked_by.items[0].nanos > finding.nanos)
		caption_append(&finding.text, ", ", "behind %s",
			       blame_spell(notes->blocked_by.items).text);
	else if (syscall && metric == METRIC_BLOCKED)
		caption_append(
			&finding.text, ", ", "mostly in %s (x%s)", syscall->name,
			quantity_count(syscall->values[METRIC_COUNT] + syscall->values[METRIC_OPEN])
				.text);
	caption_append(&finding.text, "", ".");
	finding.nanos *= profile->divisor;
	rank(&finder->others, EACH_KIND_MAX, &finding);
}

/*
 * A hang is an innermost open call that is far older than its path's other calls, and not a loop.
 */
static void find_hang(struct finder *finder, uint32_t index)
{
	const struct profile *profile = finder->profile;
	const struct path *path = &profile->paths[index];
	const struct call *call =
		path->notes && path->notes->open.count ? path->notes->open.calls : NULL;
	const char *syscall = NULL;
	struct finding finding;

	if (!call || call->duration_nanos < HUNG_NANOS_MIN ||
	    call->duration_nanos < 2 * path->values[METRIC_MAX])
		return;
	profile_for_each_child(child, profile, index) {
		const struct path *inner = &profile->paths[child];
		const struct notes *notes = inner->notes;

		if (inner->kind == PATH_SYSCALL && inner->values[METRIC_OPEN] > 0)
			syscall = inner->name;
		if ((inner->kind == PATH_WAIT && inner->values[METRIC_OPEN] > 0) ||
		    (inner->values[METRIC_COUNT] >
			     (inner->kind == PATH_SYSCALL ? LOOP_SYSCALLS : 0) &&
		     path->values[METRIC_COUNT] == 0) ||
		    (notes && notes->open.count &&
		     2 * notes->open.calls[0].duration_nanos > call->duration_nanos))
			return;
	}
	finding = (struct finding){ call->duration_nanos, { "" } };
	caption_append(&finding.text, "", "%s: a call has been open for %s%s%s (%s).",
		       lookup_title(profile, index).text, quantity_time(call->duration_nanos).text,
		       syscall ? ", in " : "", syscall ? syscall : "", caption_of_call(call).text);
	rank(&finder->others, EACH_KIND_MAX, &finding);
}

static int find_all(struct finder *finder)
{
	struct profile *profile = finder->profile;

	if (waits_leave_out(profile, finder->error) || find_tails(finder))
		return -1;
	finder->whole_nanos = profile_total(profile, METRIC_TOTAL);
	if (split_to_own(profile, finder->error))
		return -1;
	for (uint32_t index = 1; index < profile->path_count; index++) {
		if (profile->paths[index].kind != PATH_SPAN &&
		    profile->paths[index].kind != PATH_FRAME)
			continue;
		find_hang(finder, index);
		find_bulk(finder, index, METRIC_BLOCKED, "blocked");
		find_bulk(finder, index, METRIC_RUN_QUEUE, "waiting for a CPU");
		find_bulk(finder, index, METRIC_ON_CPU, NULL);
	}
	return 0;
}

int findings_make(struct findings *findings, struct profile *profile, struct error *error)
{
	struct finder finder = { .profile = regroup(
					 profile, &(struct grouping){ .drop_labels = true }, error),
				 .error = error };
	int result = finder.profile ? find_all(&finder) : -1;

	*findings = finder.tails;
	for (size_t index = 0; index < finder.others.count; index++)
		rank(findings, FINDINGS_MAX, &finder.others.items[index]);
	for (size_t index = 0; index < finder.running.count; index++)
		caption_append(&findings->running, ", ", "%s%s",
			       index ? "" : "On a CPU, of all time in spans: ",
			       finder.running.items[index].text.text);
	if (!findings->count) {
		findings->count = 1;
		caption_append(
			&findings->items[0].text, "", "%s",
			profile->metrics & METRICS_SCHED
				? "No call was unusually slow, and no path was blocked or short of a CPU for long."
				: "The profile has nothing from the kernel; collect it with --why.");
	}
	blame_release(&finder.explained);
	profile_free(finder.profile);
	return result;
}

static void write_wrapped(FILE *out, const char *text, size_t indent, size_t columns)
{
	size_t used = indent;

	while (*text) {
		size_t length = strcspn(text, " ");
		struct caption word;

		snprintf(word.text, sizeof(word.text), "%.*s", (int)length, text);
		if (columns && used > indent &&
		    used + 1 + text_write_clipped(NULL, word.text, SIZE_MAX) >= columns)
			used = (size_t)fprintf(out, "\n%*s", (int)indent, "") - 1;
		else if (used > indent)
			used += (size_t)fprintf(out, " ");
		used += text_write_clipped(out, word.text, SIZE_MAX);
		text += length + (text[length] != '\0');
	}
	putc('\n', out);
}

void findings_write(FILE *out, const struct findings *findings, size_t columns)
{
	fputs("findings, largest first:\n", out);
	for (size_t index = 0; index < findings->count; index++) {
		fprintf(out, "%zu. ", index + 1);
		write_wrapped(out, findings->items[index].text.text, strlen("1. "), columns);
	}
	if (findings->running.text[0])
		write_wrapped(out, findings->running.text, 0, columns);
}

struct caption findings_hint(const struct profile *profile)
{
	struct caption hint = { "" };
	quantity worst_nanos = HINT_NANOS_MIN;

	for (uint32_t index = 1; index < profile->path_count; index++) {
		const struct path *path = &profile->paths[index];
		quantity p99_nanos = path_percentile(path, PERCENTILE_99);

		if (path->kind != PATH_SPAN || path->values[METRIC_MAX] <= worst_nanos ||
		    p99_nanos <= 0 || path->values[METRIC_MAX] < HINT_TIMES_P99 * p99_nanos)
			continue;
		worst_nanos = path->values[METRIC_MAX];
		hint.text[0] = '\0';
		caption_append(
			&hint, "",
			"the longest call of %s took %s, and its p99 is %s; add --why to see what held it up",
			lookup_title(profile, index).text, quantity_time(worst_nanos).text,
			quantity_time(p99_nanos).text);
	}
	return hint;
}
