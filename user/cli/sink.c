/* SPDX-License-Identifier: MIT */
#include "cli/sink.h"

#include "cli/report.h"
#include "profile/normalize.h"
#include "profile/timeline.h"
#include "profile/waits.h"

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

int sink_prepare(struct sink *sink, const struct options *options, enum sink_use use)
{
	/* Findings and the hint of --why need the sum. With --slow alone, it would only grow. */
	bool advises = options->session.why || !options->session.slow.count;
	struct error error;
	int status;

	*sink = (struct sink){ .options = options,
			       .view = { .metric = options->selection.metric, .divisor = 1 } };
	sink->view.columns = output_columns(options->output_path);
	status = choose_format(sink, use);
	if (status)
		return status;
	sink->streams = use == SINK_WINDOWS && (sink->format->traits & FORMAT_STREAMS);
	sink->is_view = use == SINK_COMPARISON || !(sink->format->traits & FORMAT_DATA);
	sink->view.windowed = sink->streams && options->window_nanos;
	if (use != SINK_COMPARISON && (advises || !sink->streams) && prepare_sum(sink, &error))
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
	sink->view.continued = sink->streams;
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

struct profile *sink_reshape(struct sink *sink, struct profile *window, struct error *error)
{
	const struct options *options = sink->options;
	struct profile *result = grouping_is_empty(&options->grouping)
					 ? window
					 : regroup(window, &options->grouping, error);

	if (!result)
		return NULL;
	sink->label_matched |= result->path_count > 1;
	if (!sink->is_view || options->keep_waits || waits_leave_out(result, error) == 0)
		return result;
	profile_free(result == window ? NULL : result);
	return NULL;
}

int sink_check_labels(const struct sink *sink, struct error *error)
{
	if (sink->label_matched || !sink->options->grouping.filters.count)
		return 0;
	return error_set(
		error,
		"no span has the labels that --label asks for; without it, the tree shows each span's");
}

static int add_to_sum(struct sink *sink, struct profile *window, bool spent, struct error *error)
{
	const uint32_t *places;

	if (spent && !sink->timeline && !sink->streams)
		return merger_take(sink->merger, window, error);
	if (merger_add(sink->merger, window, &places, error))
		return -1;
	return sink->timeline ? timeline_add(sink->timeline, window, places, error) : 0;
}

int sink_add(struct sink *sink, struct profile *window, bool spent, struct error *error)
{
	struct profile *reshaped = sink_reshape(sink, window, error);
	int result = reshaped ? 0 : -1;

	if (result == 0 && sink->merger)
		result = add_to_sum(sink, reshaped, spent, error);
	if (result == 0 && sink->streams)
		result = write_selected(sink, reshaped, error);
	profile_free(reshaped == window ? NULL : reshaped);
	return result;
}

static int write_sum(struct sink *sink, struct profile *sum, struct error *error)
{
	if (sink->options->normalize) {
		if (normalize_divisor(sum, sink->options->normalize, &sink->view.divisor, error))
			return -1;
		profile_divide(sum, sink->view.divisor);
	}
	return write_selected(sink, sum, error);
}

int sink_finish(struct sink *sink, struct error *error)
{
	struct profile *sum = sink->merger ? merger_sum(sink->merger) : NULL;
	FILE *out;

	if (sum && sink->options->session.why) {
		if (findings_make(&sink->findings, sum, error))
			return -1;
		sink->view.findings = &sink->findings;
	}
	if (sum && !sink->streams && write_sum(sink, sum, error))
		return -1;
	if (!sink->view.findings || !(sink->format->traits & FORMAT_PROSE))
		return 0;
	out = output_stream(&sink->output, error);
	if (!out)
		return -1;
	putc('\n', out);
	findings_write(out, &sink->findings, sink->view.columns);
	return output_flush(&sink->output, error);
}

void sink_report_findings(const struct sink *sink)
{
	if (!sink->view.findings ||
	    ((sink->format->traits & FORMAT_PROSE) && !sink->options->output_path))
		return;
	fputs("spanbpf: ", stderr);
	findings_write(stderr, sink->view.findings, 0);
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
