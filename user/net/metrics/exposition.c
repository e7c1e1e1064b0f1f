/* SPDX-License-Identifier: MIT */
#include "net/metrics/exposition.h"

#include "base/quantity.h"

#include <string.h>

static bool ends_with(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) &&
	       strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

void exposition_family(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		ends_with(name, "_total")	       ? "counter"
		: ends_with(name, "_duration_seconds") ? "histogram"
						       : "gauge");
}

void exposition_escape(FILE *out, const char *text, const char *also)
{
	for (; *text; text++) {
		if (strchr(also, *text))
			fputs("\\\\", out);
		if (strchr("\\\"\n", *text))
			putc('\\', out);
		putc(*text == '\n' ? 'n' : *text, out);
	}
}

void exposition_sample(FILE *out, const char *name, const char *labels, const char *more,
		       double value)
{
	fputs_unlocked(name, out);
	if (labels[0] || more[0]) {
		putc_unlocked('{', out);
		fputs_unlocked(labels, out);
		if (labels[0] && more[0])
			putc_unlocked(',', out);
		fputs_unlocked(more, out);
		putc_unlocked('}', out);
	}
	putc_unlocked(' ', out);
	if (value >= 0 && value < 0x1p63 && value == (double)(int64_t)value)
		fputs_unlocked(quantity_exact(value).text, out);
	else
		fprintf(out, "%.15g", value);
	putc_unlocked('\n', out);
}
