/* SPDX-License-Identifier: MIT */
#include "cli/io/report.h"

#include "cli/options/options.h"
#include "explain/caption.h"

#include <stdarg.h>
#include <stdlib.h>

int report_failure(const struct error *error)
{
	log_line("%s", error->message);
	return EXIT_FAILURE;
}

int report_usage(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line_from(format, arguments);
	va_end(arguments);
	return EXIT_USAGE;
}

void report_losses(const struct profile *profile)
{
	for (size_t index = 0; index < profile->loss_count; index++)
		log_line("warning: %s", caption_of_loss(&profile->losses[index]).text);
}

void report_warnings(struct warnings *warnings)
{
	while (warnings->shown < warnings->count)
		log_line("warning: %s", warnings->items[warnings->shown++].message);
}
