/* SPDX-License-Identifier: MIT */
#include "base/log.h"

#include "base/text.h"

#include <string.h>

void log_line_from(const char *format, va_list arguments)
{
	struct error line;

	vsnprintf(line.message, sizeof(line.message), format, arguments);
	flockfile(stderr);
	fputs("spanbpf: ", stderr);
	text_write_visible(stderr, line.message, "");
	putc('\n', stderr);
	funlockfile(stderr);
}

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line_from(format, arguments);
	va_end(arguments);
}

void log_if_new(struct error *last, const struct error *warning)
{
	if (strcmp(last->message, warning->message) != 0)
		log_line("warning: %s", warning->message);
	*last = *warning;
}
