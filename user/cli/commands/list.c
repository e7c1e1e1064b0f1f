/* SPDX-License-Identifier: MIT */
#include "base/text.h"
#include "cli/commands/list_functions.h"
#include "cli/commands/list_probes.h"
#include "cli/io/report.h"
#include "cli/io/sink.h"
#include "code/files/sites.h"
#include "json/writer.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define REMEDY \
	"mark code with SPANBPF_SPAN, and build it without -DSPANBPF_DISABLE; it has no USDT probes either, so try --func"
#define NAME_COLUMNS_MAX 40

/* These two leave in `error` what to say if nothing at all is found. */
static int find_in_process(pid_t pid, struct site_list *list, struct error *error)
{
	struct process_handle process;
	int result = process_open(&process, pid, error) || sites_add_process(list, &process, error);

	if (result == 0)
		error_format(error, "process %d (%s) has no spans; " REMEDY, pid, process.command);
	process_close(&process);
	return result;
}

static int find_in_file(const char *path, struct site_list *list, struct error *error)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int result;

	if (descriptor < 0)
		return error_from_errno(error, "read %s", path);
	result = sites_add_file(list, descriptor, path, error);
	close(descriptor);
	if (result)
		return error_prefix(error, "%s", path);
	error_format(error, "%s has no spans; " REMEDY, path);
	return 0;
}

/* The object is named only if there is more than one. */
static void write_text(FILE *out, const struct site_list *list)
{
	bool several = strcmp(list->sites[0].object, list->sites[list->count - 1].object) != 0;
	size_t width = 0;

	for (size_t index = 0; index < list->count; index++) {
		size_t columns =
			text_write_clipped(NULL, list->sites[index].name, NAME_COLUMNS_MAX);

		width = columns > width ? columns : width;
	}
	for (const struct site *site = list->sites; site < list->sites + list->count; site++) {
		size_t used = text_write_clipped(out, site->name, SIZE_MAX);

		fprintf(out, "%*s  ", used < width ? (int)(width - used) : 0, "");
		text_write_visible(out, site->file, "");
		fprintf(out, ":%u%s", site->line, several ? "  " : "");
		text_write_visible(out, several ? site->object : "", "");
		putc('\n', out);
	}
}

static void write_json(FILE *out, const struct site_list *list)
{
	for (const struct site *site = list->sites; site < list->sites + list->count; site++) {
		struct json_writer json = { .out = out };

		json_open_object(&json, NULL);
		json_put_string(&json, "name", site->name);
		json_put_string(&json, "file", site->file);
		json_put_unsigned(&json, "line", site->line);
		json_put_string(&json, "object", site->object);
		json_close_object(&json);
		putc('\n', out);
	}
}

static int list_sites(const struct options *options, bool json, struct site_list *list,
		      struct output *output, struct error *error)
{
	struct error failure;
	FILE *out;
	int probes;

	if (output_open(output, options->output_path, error))
		return -1;
	if (options->session.probes.rule_count) {
		out = output_stream(output, error);
		return !out || list_functions(options, json, out, error)
			       ? -1
			       : output_flush(output, error);
	}
	if ((options->pid ? find_in_process(options->pid, list, error)
			  : find_in_file(options->operands[0], list, error)))
		return -1;
	sites_sort(list);
	out = output_stream(output, error);
	if (!out)
		return -1;
	if (list->count)
		(json ? write_json : write_text)(out, list);
	probes = list_probes(options, json, !list->count, out, &failure);
	if (probes < 0)
		*error = failure;
	if (probes < 0 || (!probes && !list->count))
		return -1;
	return output_flush(output, error);
}

static int run(const struct options *options)
{
	struct site_list list = { 0 };
	struct output output;
	struct error error;
	bool json;
	int status;

	if (options->operand_count + (options->pid != 0) != 1)
		return report_usage(
			"list needs one thing to look at; give -p PID, or an executable or library");
	status = sink_wants_json(options, &json);
	if (status)
		return status;
	if (list_sites(options, json, &list, &output, &error))
		status = report_failure(&error);
	sites_release(&list);
	output_close(&output);
	return status;
}

const struct command list_command = {
	.name = "list",
	.bit = COMMAND_LIST,
	.summary = "show the span sites and USDT probes of a file or process",
	.usage = "list [--func GLOB] FILE\n       spanbpf list [--func GLOB] -p PID",
	.description =
		"Shows each span site with its file and line, and each USDT probe with its arguments;\n"
		"or the functions that --func would probe. With -p, those of a process and its libraries.",
	.example = "spanbpf list ./server",
	.run = run,
};
