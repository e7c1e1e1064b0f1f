/* SPDX-License-Identifier: MIT */
#include "explain/caption.h"

#include "base/text.h"
#include "profile/estimate.h"
#include "profile/labels.h"
#include "profile/loss.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

void caption_append(struct caption *caption, const char *separator, const char *format, ...)
{
	size_t length = strlen(caption->text);
	va_list arguments;

	if (length)
		snprintf(caption->text + length, sizeof(caption->text) - length, "%s", separator);
	length = strlen(caption->text);
	va_start(arguments, format);
	vsnprintf(caption->text + length, sizeof(caption->text) - length, format, arguments);
	va_end(arguments);
}

struct caption caption_of(const struct profile *profile, bool windowed)
{
	const struct window *window = &profile->window;
	time_t seconds = window->start_unix_nanos / NANOS_PER_SECOND;
	struct caption caption = { "" };
	char start[64];
	struct tm parts;

	if (profile->command)
		caption_append(&caption, "", "%.200s", profile->command);
	if (profile->pid)
		caption_append(&caption, " ", "(PID %" PRId64 ")", profile->pid);
	if (windowed)
		caption_append(&caption, ", ", "window %" PRId64, window->index);
	if (window->merged > 1)
		caption_append(&caption, ", ", "%" PRId64 " windows", window->merged);
	if (window->merged)
		caption_append(&caption, ", ", "%s", quantity_time(window->duration_nanos).text);
	if (seconds && gmtime_r(&seconds, &parts) &&
	    strftime(start, sizeof(start), "%F %T UTC", &parts))
		caption_append(&caption, " ", "from %s", start);
	if (profile->divisor != 1)
		caption_append(&caption, ", ", "divided by %s",
			       quantity_count(profile->divisor).text);
	return caption;
}

struct caption caption_of_loss(const struct loss *loss)
{
	struct caption caption = { "" };

	caption_append(&caption, "", "%s %s (%.100s)", quantity_count(loss->count).text,
		       loss_meaning(loss->cause, loss->count == 1).text, loss->cause);
	return caption;
}

struct caption caption_of_blame(const struct path *path)
{
	const struct blame *blame =
		path->notes && path->notes->blocked_by.count ? path->notes->blocked_by.items : NULL;
	struct caption caption = { "" };

	/*
	 * A wait is blamed when it ends, and some of its time may have passed in an earlier window.
	 */
	if (blame)
		caption_append(&caption, "", "%.0Lf%% %s",
			       100 * blame->nanos /
				       fmaxl(blame->nanos, path_value(path, METRIC_BLOCKED)),
			       blame_spell(blame).text);
	return caption;
}

struct caption caption_of_call(const struct call *call)
{
	time_t seconds = call->start_unix_nanos / NANOS_PER_SECOND;
	struct caption caption = { "" };
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		caption_append(&caption, "", "at %02d:%02d:%02d.%06d", parts.tm_hour, parts.tm_min,
			       parts.tm_sec,
			       (int)(call->start_unix_nanos % NANOS_PER_SECOND / 1000));
	caption_append(&caption, ", ", "thread %u", call->tid);
	if (call->has_id)
		caption_append(&caption, ", ", "id %" PRIu64, call->id);
	return caption;
}

struct caption caption_of_labels(const struct words *labels)
{
	struct caption caption = { "" };

	labels_for_each(key, labels)
		caption_append(&caption, ", ", "%s=%s", key, label_value(key));
	return caption;
}

void caption_write(FILE *out, const char *start, struct caption caption)
{
	if (!caption.text[0])
		return;
	fputs(start, out);
	text_write_visible(out, caption.text, "");
	putc('\n', out);
}

struct caption caption_of_estimates(const struct profile *profile)
{
	struct caption caption = { "" };
	size_t sampled = 0, doubtful = 0;

	for (size_t index = 1; (profile->metrics & METRICS_SAMPLED) && index < profile->path_count;
	     index++) {
		sampled += !profile->paths[index].hidden && path_is_sampled(&profile->paths[index]);
		doubtful += !profile->paths[index].hidden &&
			    estimate_is_doubtful(&profile->paths[index], profile->divisor);
	}
	if (sampled)
		caption_append(
			&caption, "",
			"%zu %s timed on a share of the calls: times are estimates, and percentiles and max are sampled",
			sampled, sampled == 1 ? "path was" : "paths were");
	if (doubtful)
		caption_append(
			&caption, "; ",
			"%zu (?) may be off by more than the standard error, by a heavy tail or unseen stalls",
			doubtful);
	return caption;
}
