/* SPDX-License-Identifier: MIT */
#include "format/caption.h"

#include "base/text.h"
#include "profile/loss.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static PRINTF_LIKE(3, 4) void append(struct caption *caption, const char *separator,
				     const char *format, ...)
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
		append(&caption, "", "%.200s", profile->command);
	if (profile->pid)
		append(&caption, " ", "(PID %" PRId64 ")", profile->pid);
	if (windowed)
		append(&caption, ", ", "window %" PRId64, window->index);
	if (window->merged > 1)
		append(&caption, ", ", "%" PRId64 " windows", window->merged);
	if (window->merged)
		append(&caption, ", ", "%s", quantity_time(window->duration_nanos).text);
	if (seconds && gmtime_r(&seconds, &parts) &&
	    strftime(start, sizeof(start), "%F %T UTC", &parts))
		append(&caption, " ", "from %s", start);
	if (profile->divisor != 1)
		append(&caption, ", ", "divided by %s", quantity_count(profile->divisor).text);
	return caption;
}

struct caption caption_of_loss(const struct loss *loss)
{
	struct caption caption = { "" };

	append(&caption, "", "%s %s (%.100s)", quantity_count(loss->count).text,
	       loss_meaning(loss->cause), loss->cause);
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
