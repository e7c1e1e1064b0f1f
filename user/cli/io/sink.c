/* SPDX-License-Identifier: MIT */
#include "cli/io/sink.h"

#include "cli/io/report.h"

#include <string.h>

static int refuse_format(const char *name, enum sink_use use)
{
	char names[256] = "";

	for (size_t index = 0; index < format_count; index++)
		if (use != SINK_COMPARISON || formats[index].write_comparison)
			snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
				 names[0] ? ", " : "", formats[index].name);
	return report_usage("this command has no format '%s'; choose from %s", name, names);
}

static int choose_format(struct renderer *renderer, const struct options *options,
			 enum sink_use use)
{
	const struct format *format = options->output_path && !options->format_name
					      ? format_for_file(options->output_path)
					      : NULL;
	const char *name = options->format_name	    ? options->format_name
			   : renderer->view.columns ? "tree"
						    : "json";

	format = format ? format : format_named(name);
	renderer->format = format ? format : formats;
	if (!format)
		return refuse_format(name, use);
	if (use == SINK_COMPARISON && !format->write_comparison)
		return refuse_format(format->name, use);
	if (renderer->view.columns && (format->traits & FORMAT_BINARY))
		return report_usage("%s is binary, and this is a terminal; add -o profile%s",
				    format->name, format->extensions[0]);
	return 0;
}

int sink_prepare(struct sink *sink, const struct options *options, enum sink_use use)
{
	/*
	 * Findings, and the hint to use --why, are made from the sum of all windows. With --slow
	 * alone neither is printed, and a sum would only pile up slow calls.
	 */
	bool advises = options->session.why || !options->session.slow.count;
	struct renderer *renderer = &sink->renderer;
	struct error error;
	int status;

	*sink = (struct sink){ .options = options };
	*renderer =
		(struct renderer){ .grouping = &options->grouping,
				   .selection = &options->selection,
				   .normalize = options->normalize,
				   .keep_empty = options->keep_empty,
				   .why = options->session.why,
				   .view = { .metric = options->selection.metric,
					     .divisor = 1,
					     .columns = output_columns(options->output_path) } };
	status = choose_format(renderer, options, use);
	if (status)
		return status;
	sink->streams = use == SINK_WINDOWS && (renderer->format->traits & FORMAT_STREAMS);
	renderer->keep_waits = options->keep_waits ||
			       (use != SINK_COMPARISON && (renderer->format->traits & FORMAT_DATA));
	renderer->view.windowed = sink->streams && options->window_nanos;
	if (use != SINK_COMPARISON && (advises || !sink->streams) &&
	    renderer_keep_sum(renderer, &error))
		return report_failure(&error);
	return 0;
}

int sink_open(struct sink *sink, const struct options *options, enum sink_use use)
{
	int status = sink_prepare(sink, options, use);
	struct error error;

	if (status == 0 && output_open(&sink->output, options->output_path, &error))
		return report_failure(&error);
	return status;
}

void sink_close(struct sink *sink)
{
	renderer_release(&sink->renderer);
	output_close(&sink->output);
}

static int write_profile(struct sink *sink, struct profile *profile, struct error *error)
{
	FILE *stream = output_stream(&sink->output, error);

	if (!stream || renderer_write(&sink->renderer, stream, profile, error))
		return -1;
	sink->renderer.view.continued = sink->streams;
	return output_flush(&sink->output, error);
}

int sink_add(struct sink *sink, struct profile *window, bool spent, struct error *error)
{
	struct profile *reshaped = renderer_reshape(&sink->renderer, window, error);
	int result = reshaped ? 0 : -1;

	if (result == 0 && sink->renderer.merger)
		result = renderer_add(&sink->renderer, reshaped, spent && !sink->streams, error);
	if (result == 0 && sink->streams)
		result = write_profile(sink, reshaped, error);
	profile_free(reshaped == window ? NULL : reshaped);
	return result;
}

int sink_finish(struct sink *sink, struct error *error)
{
	struct renderer *renderer = &sink->renderer;
	struct profile *sum;
	FILE *out;

	if (!renderer->merger)
		return 0;
	sum = renderer_sum(renderer, error);
	if (!sum || (!sink->streams && write_profile(sink, sum, error)))
		return -1;
	if (!renderer->why || !(renderer->format->traits & FORMAT_PROSE))
		return 0;
	out = output_stream(&sink->output, error);
	if (!out)
		return -1;
	putc('\n', out);
	findings_write(out, &renderer->findings, renderer->view.columns);
	return output_flush(&sink->output, error);
}

void sink_report_findings(const struct sink *sink)
{
	const struct renderer *renderer = &sink->renderer;

	if (!renderer->why || !renderer->sum ||
	    ((renderer->format->traits & FORMAT_PROSE) && !sink->options->output_path))
		return;
	fputs("spanbpf: ", stderr);
	findings_write(stderr, renderer->view.findings, 0);
}

int sink_wants_json(const struct options *options, bool *json)
{
	const char *name = options->format_name;

	if (name && strcmp(name, "json") != 0 && strcmp(name, "text") != 0)
		return report_usage("this command has no format '%s'; choose text or json", name);
	*json = name ? strcmp(name, "json") == 0
		     : options->output_path &&
				format_for_file(options->output_path) == format_named("json");
	return 0;
}
