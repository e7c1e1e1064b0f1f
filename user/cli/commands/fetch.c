/* SPDX-License-Identifier: MIT */
#include "agent/channel/channel.h"
#include "agent/channel/net_process.h"
#include "cli/io/report.h"
#include "cli/io/sink.h"
#include "format/read/read.h"

#include <sys/mman.h>
#include <unistd.h>

static int take_window(struct profile *window, void *context, struct error *error)
{
	return sink_add(context, window, true, error);
}

/* All of it has come before any is written. */
static int collect(struct sink *sink, struct config *config, struct error *error)
{
	struct read_request request = { .take = take_window,
					.context = sink,
					.folded_unit_nanos = 1 };
	int file = memfd_create("windows", MFD_CLOEXEC);

	if (file < 0)
		return error_from_errno(error, "make a file in memory");
	if (net_process_run("fetch", config, file, error)) {
		close(file);
		return -1;
	}
	lseek(file, 0, SEEK_SET);
	if (read_windows(file, &request, error))
		return error_prefix(error, "the server's answer");
	if (renderer_check_labels(&sink->renderer, error) ||
	    (!sink->streams &&
	     selection_check(&sink->options->selection, merger_sum(sink->renderer.merger), error)))
		return -1;
	return sink_finish(sink, error);
}

static int load_settings(struct config *config, const struct options *options, struct error *error)
{
	struct flag_list flags = { .items = calloc(options->flags.count + 1, sizeof(struct flag)) };
	struct fetch_settings *fetch;
	int result;

	*config = (struct config){ 0 };
	if (!flags.items)
		return error_no_memory(error);
	for (; flags.count < options->flags.count; flags.count++)
		flags.items[flags.count] = options->flags.items[flags.count];
	flags.items[flags.count++] = (struct flag){ NULL, "fetch.url", options->operands[0] };
	result = config_load_fetch(config, &flags, error);
	free(flags.items);
	if (result)
		return -1;
	fetch = config->settings->fetch;
	fetch->duration_nanos = options->duration_nanos;
	fetch->last_nanos = options->last_nanos;
	fetch->target = options->target;
	return 0;
}

static int run(const struct options *options)
{
	const struct format *format = options->format_name   ? format_named(options->format_name)
				      : options->output_path ? format_for_file(options->output_path)
							     : NULL;
	/* Saved as JSON, the windows stay apart. */
	bool keeps_windows =
		!options->normalize &&
		(format ? format == format_named("json") : !output_columns(options->output_path));
	struct config config;
	struct error error;
	struct sink sink;
	int status;

	if (options->operand_count != 1)
		return report_usage(
			"fetch needs one agent; give its URL, such as http://localhost:7726");
	if (options->duration_nanos && options->last_nanos)
		return report_usage("--duration looks ahead, and --last looks back; choose one");
	if (options->duration_nanos > PULL_NANOS_MAX)
		return report_usage(
			"an agent collects for at most 10m at a time; wait, then use --last");
	status = sink_open(&sink, options, keeps_windows ? SINK_WINDOWS : SINK_SUM);
	if (load_settings(&config, options, &error) && status == 0)
		status = report_usage("%s", error.message);
	if (status == 0 && collect(&sink, &config, &error))
		status = report_failure(&error);
	if (status == 0)
		sink_report_findings(&sink);
	config_release(&config);
	sink_close(&sink);
	return status;
}

const struct command fetch_command = {
	.name = "fetch",
	.bit = COMMAND_FETCH,
	.summary = "collect a window from an agent",
	.usage = "fetch [OPTION]... URL",
	.description =
		"Asks an agent, on any host, for a profile, and writes it in any format. Needs no root.",
	.example =
		"spanbpf fetch -d 30 -u ops --password-file secret -o api.html https://api1:7726",
	.run = run,
};
