/* SPDX-License-Identifier: MIT */
#include "cli/sink.h"

#include "cli/report.h"
#include "profile/normalize.h"
#include "profile/timeline.h"

#include <stdlib.h>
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

static int choose_format(struct sink *sink, enum sink_use use)
{
	const struct options *options = sink->options;

	if (options->format_name)
		sink->format = format_named(options->format_name);
	else if (options->output_path)
		sink->format = format_for_file(options->output_path);
	if (!sink->format && options->format_name)
		return refuse_format(options->format_name, use);
	if (!sink->format)
		sink->format = format_named(sink->view.columns ? "tree" : "json");
	if (use == SINK_COMPARISON && !sink->format->write_comparison)
		return refuse_format(sink->format->name, use);
	if (sink->view.columns && (sink->format->traits & FORMAT_BINARY))
		return report_usage("%s is binary, and this is a terminal; add -o profile%s",
				    sink->format->name, sink->format->extensions[0]);
	return 0;
}

static int prepare_sum(struct sink *sink, struct error *error)
{
	sink->merger = merger_new(error);
	if (!sink->merger || !(sink->format->traits & FORMAT_TIMELINE))
		return sink->merger ? 0 : -1;
	sink->view.timeline = sink->timeline = calloc(1, sizeof(*sink->timeline));
	return sink->timeline ? 0 : error_no_memory(error);
}

int sink_open(struct sink *sink, const struct options *options, enum sink_use use)
{
	struct error error;
	bool streams;
	int status;

	*sink = (struct sink){ .options = options,
			       .view = { .metric = options->selection.metric, .divisor = 1 } };
	sink->view.columns = output_columns(options->output_path);
	status = choose_format(sink, use);
	if (status)
		return status;
	streams = use == SINK_WINDOWS && (sink->format->traits & FORMAT_STREAMS);
	sink->view.windowed = streams && options->window_nanos;
	if ((use != SINK_SUM_LATER && output_open(&sink->output, options->output_path, &error)) ||
	    (!streams && use != SINK_COMPARISON && prepare_sum(sink, &error)))
		return report_failure(&error);
	return 0;
}

void sink_close(struct sink *sink)
{
	if (sink->timeline)
		timeline_release(sink->timeline);
	free(sink->timeline);
	merger_free(sink->merger);
	output_close(&sink->output);
}

static int write_whole(struct sink *sink, struct profile *profile, struct error *error)
{
	FILE *stream = output_stream(&sink->output, error);

	if (!sink->options->keep_empty)
		profile_hide_empty(profile);
	if (!stream || sink->format->write(stream, profile, &sink->view, error))
		return -1;
	sink->view.continued = !sink->merger;
	return output_flush(&sink->output, error);
}

static int write_selected(struct sink *sink, struct profile *profile, struct error *error)
{
	struct pruning pruning;
	int result;

	if (selection_is_empty(&sink->options->selection))
		return write_whole(sink, profile, error);
	result = pruning_build(&pruning, &sink->options->selection, profile, error);
	if (result == 0 && sink->timeline)
		timeline_prune(sink->timeline, &pruning);
	if (result == 0)
		result = write_whole(sink, pruning.result, error);
	pruning_release(&pruning);
	return result;
}

int sink_add(struct sink *sink, struct profile *window, struct error *error)
{
	const uint32_t *places;

	if (!sink->merger)
		return write_selected(sink, window, error);
	if (merger_add(sink->merger, window, &places, error))
		return -1;
	return sink->timeline ? timeline_add(sink->timeline, window, places, error) : 0;
}

int sink_finish(struct sink *sink, struct error *error)
{
	struct profile *sum = sink->merger ? merger_sum(sink->merger) : NULL;

	if (!sum)
		return 0;
	if (sink->options->normalize) {
		if (normalize_divisor(sum, sink->options->normalize, &sink->view.divisor, error))
			return -1;
		profile_divide(sum, sink->view.divisor);
	}
	return write_selected(sink, sum, error);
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
