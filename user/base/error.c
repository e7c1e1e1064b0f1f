/* SPDX-License-Identifier: MIT */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
	int number;
	const char *remedy;
} remedies[] = {
	{ ENOENT, "check the name" },
	{ ENOTDIR, "check the name" },
	{ EISDIR, "name a file" },
	{ EACCES, "check its permissions" },
	{ EPERM, "check its permissions" },
	{ EROFS, "choose another place" },
	{ ENOSPC, "free some space, or choose another place" },
	{ EDQUOT, "free some space, or choose another place" },
	{ EFBIG, "raise `ulimit -f`" },
	{ EMFILE, "raise `ulimit -n`" },
};

static void append(struct error *error, const char *separator, const char *text)
{
	size_t length = strlen(error->message);

	snprintf(error->message + length, sizeof(error->message) - length, "%s%s", separator, text);
}

void error_format(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
}

void error_format_errno(struct error *error, const char *action, ...)
{
	int number = errno;
	char text[sizeof(error->message) - 200];
	va_list arguments;

	va_start(arguments, action);
	vsnprintf(text, sizeof(text), action, arguments);
	va_end(arguments);
	error_format(error, "cannot %s: %s", text, strerror(number));
	for (size_t index = 0; index < sizeof(remedies) / sizeof(remedies[0]); index++)
		if (remedies[index].number == number)
			append(error, "; ", remedies[index].remedy);
	errno = number;
}

void error_format_prefix(struct error *error, const char *context, ...)
{
	struct error cause = *error;
	va_list arguments;

	va_start(arguments, context);
	vsnprintf(error->message, sizeof(error->message) / 2, context, arguments);
	va_end(arguments);
	append(error, ": ", cause.message);
}

void warnings_add(struct warnings *warnings, const struct error *warning)
{
	for (unsigned int index = 0; index < warnings->count; index++)
		if (strcmp(warnings->items[index].message, warning->message) == 0)
			return;
	if (warnings->count < sizeof(warnings->items) / sizeof(*warning))
		warnings->items[warnings->count++] = *warning;
}
