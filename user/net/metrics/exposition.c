/* SPDX-License-Identifier: MIT */
#include "net/metrics/exposition.h"

#include <inttypes.h>

static const struct {
	const char *accepted, *media_type;
} syntaxes[SYNTAXES] = {
	{ "text/plain", "text/plain; version=0.0.4; charset=utf-8" },
	{ "application/openmetrics-text",
	  "application/openmetrics-text; version=1.0.0; charset=utf-8" },
	{ "application/vnd.google.protobuf",
	  "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited" },
};

enum syntax exposition_choose(const char *accept, bool offers_protobuf)
{
	enum syntax best = SYNTAX_TEXT;
	double best_weight = 0;

	for (; accept && *(accept += strspn(accept, ", ")); accept += strcspn(accept, ",")) {
		const char *given = memmem(accept, strcspn(accept, ","), "q=", strlen("q="));
		double weight = given ? strtod(given + strlen("q="), NULL) : 1;

		for (int syntax = 0; syntax < (offers_protobuf ? SYNTAXES : SYNTAX_PROTOBUF);
		     syntax++) {
			const char *name = syntaxes[syntax].accepted;

			if (weight > best_weight && strncmp(accept, name, strlen(name)) == 0) {
				best = syntax;
				best_weight = weight;
			}
		}
	}
	return best;
}

const char *exposition_media_type(enum syntax syntax)
{
	return syntaxes[syntax].media_type;
}

static bool ends_with(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) &&
	       strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

void exposition_family(struct exposition *exposition, const char *name, const char *help)
{
	enum family_type type = ends_with(name, "_total")	       ? FAMILY_COUNTER
				: ends_with(name, "_duration_seconds") ? FAMILY_HISTOGRAM
								       : FAMILY_GAUGE;
	int length = (int)strlen(name);

	if (exposition->syntax == SYNTAX_PROTOBUF) {
		binary_end_family(&exposition->family, exposition->out);
		binary_start_family(&exposition->family, name, help, type);
		return;
	}
	if (exposition->syntax == SYNTAX_OPEN_METRICS && type == FAMILY_COUNTER)
		length -= (int)strlen("_total");
	fprintf(exposition->out, "# HELP %.*s %s\n# TYPE %.*s %s\n", length, name, help, length,
		name,
		type == FAMILY_COUNTER ? "counter"
		: type == FAMILY_GAUGE ? "gauge"
				       : "histogram");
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

/* Leaves the line open. */
static void write_sample(FILE *out, const char *name, const char *ending, const char *labels,
			 const char *more, double value)
{
	fputs_unlocked(name, out);
	fputs_unlocked(ending, out);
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
}

void exposition_sample(struct exposition *exposition, const char *name, const char *labels,
		       const char *more, double value)
{
	if (exposition->syntax == SYNTAX_PROTOBUF) {
		binary_add_number(&exposition->family, labels, more, value);
		return;
	}
	write_sample(exposition->out, name, "", labels, more, value);
	putc_unlocked('\n', exposition->out);
}

static void write_exemplar(FILE *out, const struct histogram_sample *sample)
{
	const struct call *call = &sample->durations->exemplar;
	int64_t end_millis = (call->start_unix_nanos + call->duration_nanos) / NANOS_PER_MILLI;

	fprintf(out, " # {%s} %" PRId64 "e-9 %" PRId64 ".%03d", sample->exemplar_labels,
		call->duration_nanos, end_millis / 1000, (int)(end_millis % 1000));
}

void exposition_histogram(struct exposition *exposition, const char *name, const char *labels,
			  const struct histogram_sample *sample)
{
	const struct durations *durations = sample->durations;
	size_t with_exemplar =
		exposition->syntax == SYNTAX_OPEN_METRICS && sample->exemplar_labels[0]
			? durations_classic_bucket((double)durations->exemplar.duration_nanos)
			: SIZE_MAX;
	FILE *out = exposition->out;
	double calls = 0;

	if (exposition->syntax == SYNTAX_PROTOBUF) {
		binary_add_histogram(&exposition->family, labels, sample);
		return;
	}
	for (size_t bound = 0; bound <= SERIES_BOUNDS; bound++) {
		calls += durations->classic[bound];
		write_sample(out, name, "_bucket", labels,
			     bound < SERIES_BOUNDS ? series_bounds[bound].label : "le=\"+Inf\"",
			     calls);
		if (bound == with_exemplar)
			write_exemplar(out, sample);
		putc_unlocked('\n', out);
	}
	write_sample(out, name, "_sum", labels, "", sample->sum_seconds);
	putc_unlocked('\n', out);
	write_sample(out, name, "_count", labels, "", calls);
	putc_unlocked('\n', out);
}

int exposition_finish(struct exposition *exposition, bool is_last)
{
	binary_end_family(&exposition->family, exposition->out);
	if (is_last && exposition->syntax == SYNTAX_OPEN_METRICS)
		fputs("# EOF\n", exposition->out);
	return exposition->family.failed ? -1 : 0;
}
