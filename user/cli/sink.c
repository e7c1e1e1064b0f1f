/* SPDX-License-Identifier: MIT */
#include "cli/sink.h"

#include "cli/report.h"
#include "profile/normalize.h"

#include <string.h>

static int refuse_format(const char *name)
{
	char names[256] = "";

	for (size_t index = 0; index < format_count; index++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 index ? ", " : "", formats[index].name);
	return report_usage("there is no format '%s'; choose from %s", name, names);
}

int sink_open(struct sink *sink, const struct options *options, bool merge)
{
	struct error error;

	*sink = (struct sink){ .options = options, .view.metric = METRIC_NET };
	if (options->format_name) {
		sink->format = format_named(options->format_name);
		if (!sink->format)
			return refuse_format(options->format_name);
	} else if (options->output_path) {
		sink->format = format_for_file(options->output_path);
	}
	if (output_open(&sink->output, options->output_path, &error))
		return report_failure(&error);
	sink->view.columns = output_columns(&sink->output);
	if (!sink->format)
		sink->format = format_named(sink->view.columns ? "tree" : "json");
	sink->view.windowed = !merge && sink->format->streams && options->window_nanos;
	if (merge || !sink->format->streams) {
		sink->merger = merger_new(&error);
		if (!sink->merger)
			return report_failure(&error);
	}
	return 0;
}

void sink_close(struct sink *sink)
{
	merger_free(sink->merger);
	output_close(&sink->output);
}

static int write_profile(struct sink *sink, struct profile *profile, struct error *error)
{
	FILE *stream = output_stream(&sink->output, error);

	if (!sink->options->keep_empty)
		profile_hide_empty(profile);
	if (!stream || sink->format->write(stream, profile, &sink->view, error))
		return -1;
	sink->view.continued = true;
	return output_flush(&sink->output, error);
}

int sink_add(struct sink *sink, struct profile *window, struct error *error)
{
	return sink->merger ? merger_add(sink->merger, window, NULL, error)
			    : write_profile(sink, window, error);
}

int sink_finish(struct sink *sink, struct error *error)
{
	struct profile *sum = sink->merger ? merger_finish(sink->merger) : NULL;
	quantity divisor = 1;
	int result = 0;

	if (!sum)
		return 0;
	if (sink->options->normalize)
		result = normalize_divisor(sum, sink->options->normalize, &divisor, error);
	if (result == 0) {
		profile_divide(sum, divisor);
		result = write_profile(sink, sum, error);
	}
	profile_free(sum);
	return result;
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
