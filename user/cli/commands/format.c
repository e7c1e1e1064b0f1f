/* SPDX-License-Identifier: MIT */
#include "cli/io/inputs.h"
#include "cli/io/report.h"
#include "cli/io/sink.h"

#include <unistd.h>

static int take_window(struct profile *window, void *context, struct error *error)
{
	return sink_add(context, window, true, error);
}

static int read_all(struct inputs *inputs, const struct options *options, struct error *error)
{
	for (size_t index = 0; index < options->inputs.count; index++)
		if (inputs_read(inputs, options->inputs.items[index], error))
			return -1;
	for (size_t index = 0; index < options->operand_count; index++)
		if (inputs_read(inputs, options->operands[index], error))
			return -1;
	return options->inputs.count || options->operand_count ? 0
							       : inputs_read(inputs, "-", error);
}

static int convert(const struct options *options, struct sink *sink, struct error *error)
{
	struct inputs inputs = { .options = options, .take = take_window, .context = sink };
	int result = read_all(&inputs, options, error);

	inputs_close(&inputs);
	if (result || inputs_check(&inputs, error) ||
	    renderer_check_labels(&sink->renderer, error) ||
	    selection_check(&options->selection, merger_sum(sink->renderer.merger), error))
		return -1;
	return sink_finish(sink, error);
}

static int run(const struct options *options)
{
	struct error error;
	struct sink sink;
	int status;

	if (!options->inputs.count && !options->operand_count && isatty(STDIN_FILENO))
		return report_usage("format needs a profile; name it with -i FILE, or pipe it in");
	status = sink_open(&sink, options, SINK_SUM);
	if (status == 0 && convert(options, &sink, &error))
		status = report_failure(&error);
	if (status == 0)
		sink_report_findings(&sink);
	sink_close(&sink);
	return status;
}

const struct command format_command = {
	.name = "format",
	.bit = COMMAND_FORMAT,
	.summary = "convert saved windows, merged",
	.usage = "format [OPTION]... [[-i] FILE]...",
	.description = "Merges saved windows and writes them in any format. Needs no root.",
	.example = "spanbpf format -i server.json -n request -o request.svg",
	.run = run,
};
