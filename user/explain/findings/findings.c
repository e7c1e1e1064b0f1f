/* SPDX-License-Identifier: MIT */
#include "explain/findings/findings.h"

#include "base/text.h"
#include "explain/findings/finder.h"
#include "profile/lookup.h"
#include "profile/regroup.h"
#include "profile/split.h"
#include "profile/waits.h"

#define HINT_TIMES_P99 10
#define HINT_NANOS_MIN NANOS_PER_MILLI

static int find_all(struct finder *finder)
{
	struct profile *profile = finder->profile;

	if (waits_leave_out(profile, finder->error) || tails_find(finder))
		return -1;
	for (uint32_t index = 1; index < profile->path_count; index++)
		if (profile->paths[index].kind == PATH_RECORD)
			queues_find(finder, index);
	finder->whole_nanos = profile_total(profile, METRIC_TOTAL);
	finder->call_nanos = calloc(profile->path_count, sizeof(*finder->call_nanos));
	if (!finder->call_nanos)
		return error_no_memory(finder->error);
	for (size_t index = 1; index < profile->path_count; index++)
		finder->call_nanos[index] = profile->paths[index].values[METRIC_TOTAL];
	if (split_to_own(profile, finder->error))
		return -1;
	for (uint32_t index = 1; index < profile->path_count; index++) {
		if (profile->paths[index].kind != PATH_SPAN &&
		    profile->paths[index].kind != PATH_FRAME)
			continue;
		hangs_find(finder, index);
		steady_find(finder, index);
	}
	return 0;
}

static void join_parts(struct caption *text, const char *start, const struct findings *parts)
{
	for (size_t index = 0; index < parts->count; index++)
		caption_append(text, ", ", "%s%s", index ? "" : start,
			       parts->items[index].text.text);
}

/* A path that is held up in all its calls comes after those that have a tail. */
int findings_make(struct findings *findings, struct profile *profile, struct error *error)
{
	struct finder finder = { .profile = regroup(
					 profile, &(struct grouping){ .drop_labels = true }, error),
				 .error = error };
	int result = finder.profile ? find_all(&finder) : -1;

	*findings = finder.tails;
	for (size_t index = 0; index < finder.hangs_and_queues.count; index++)
		finder_rank(findings, FINDINGS_MAX, &finder.hangs_and_queues.items[index]);
	for (size_t index = 0; index < finder.steady.count && findings->count < FINDINGS_MAX;
	     index++)
		findings->items[findings->count++] = finder.steady.items[index];
	findings->has_kernel_facts = profile->metrics & METRICS_SCHED;
	join_parts(&findings->blocked, "Blocked, of all time in spans: ", &finder.blocked);
	join_parts(&findings->running, "On a CPU, of all time in spans: ", &finder.running);
	blame_release(&finder.in_slow_calls);
	free(finder.call_nanos);
	profile_free(finder.profile);
	return result;
}

const char *findings_verdict(const struct findings *findings)
{
	if (findings->count)
		return "";
	return findings->has_kernel_facts
		       ? "nothing stands out: slow calls were too few to matter, and no path was held up for long."
		       : "the profile has nothing from the kernel; collect it with --why.";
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
	fputs(findings->count ? "findings, largest first:\n" : "findings:\n", out);
	if (!findings->count)
		write_wrapped(out, findings_verdict(findings), 0, columns);
	for (size_t index = 0; index < findings->count; index++) {
		fprintf(out, "%zu. ", index + 1);
		write_wrapped(out, findings->items[index].text.text, strlen("1. "), columns);
	}
	if (findings->blocked.text[0])
		write_wrapped(out, findings->blocked.text, 0, columns);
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

struct caption findings_subject(const struct finding *finding)
{
	struct caption subject = { "" };

	caption_append(&subject, "", "%s %s", finding->cause, finding->span.text);
	return subject;
}

int findings_annotate_window(struct annotations *annotations, struct profile *window, bool why,
			     struct error *error)
{
	struct annotation annotation = { .kind = ANNOTATION_LOSS,
					 .start_unix_nanos = window->window.start_unix_nanos,
					 .end_unix_nanos = window_end(&window->window) };
	struct findings findings;

	for (size_t index = 0; index < window->loss_count; index++) {
		annotation.subject = window->losses[index].cause;
		annotation.amount = (double)window->losses[index].count;
		if (annotations_add(annotations, annotation, error))
			return -1;
	}
	if (!why)
		return 0;
	if (findings_make(&findings, window, error))
		return -1;
	annotation.kind = ANNOTATION_FINDING;
	for (size_t index = 0; index < findings.count; index++) {
		struct caption subject = findings_subject(&findings.items[index]);

		annotation.subject = subject.text;
		annotation.text = findings.items[index].text.text;
		annotation.amount = (double)findings.items[index].nanos;
		if (annotations_add(annotations, annotation, error))
			return -1;
	}
	return 0;
}
