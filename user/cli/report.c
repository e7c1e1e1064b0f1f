/* SPDX-License-Identifier: MIT */
#include "cli/report.h"

#include "base/text.h"
#include "cli/options.h"
#include "format/caption.h"

#include <stdarg.h>
#include <stdlib.h>

static PRINTF_LIKE(1, 0) void report_line(const char *format, va_list arguments)
{
	struct error line;

	vsnprintf(line.message, sizeof(line.message), format, arguments);
	fputs("spanbpf: ", stderr);
	text_write_visible(stderr, line.message, "");
	putc('\n', stderr);
}

void report_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report_line(format, arguments);
	va_end(arguments);
}

int report_failure(const struct error *error)
{
	report_note("%s", error->message);
	return EXIT_FAILURE;
}

int report_usage(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report_line(format, arguments);
	va_end(arguments);
	return EXIT_USAGE;
}

void report_losses(const struct profile *profile)
{
	for (size_t index = 0; index < profile->loss_count; index++)
		report_note("warning: %s", caption_of_loss(&profile->losses[index]).text);
}
