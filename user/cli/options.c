/* SPDX-License-Identifier: MIT */
#include "cli/options.h"

#include "base/array.h"
#include "cli/values.h"
#include "profile/spread.h"

#include <getopt.h>

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LONG_CODE 256
#define USUAL_HERTZ 99

struct option_info {
	const char *name;
	int letter;
	const char *argument; /* NULL for a switch */
	unsigned int commands;
	value_parser *parse;
	size_t offset;
	const char *help;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_info table[] = {
	{ "pid", 'p', "PID", COMMAND_ATTACH | COMMAND_TOP | COMMAND_LIST, parse_pid, FIELD(pid),
	  "the process" },
	{ "duration", 'd', "T", COMMAND_ATTACH, parse_period, FIELD(duration_nanos),
	  "stop after T: 60, 1.5s, 200ms, 5m" },
	{ "sleep", 's', "T", COMMAND_ATTACH, parse_period, FIELD(duration_nanos),
	  "the same as --duration" },
	{ "window", 'w', "T", COMMANDS_COLLECT, parse_period, FIELD(window_nanos),
	  "one delta every T (default: one for the whole time)" },
	{ "window", 'w', "T", COMMAND_TOP, parse_period, FIELD(window_nanos),
	  "refresh every T (default: 1s)" },
	{ "why", 0, NULL, COMMANDS_WATCH, parse_switch, FIELD(session.why),
	  "--sched, --syscalls and slow calls, then say what was found" },
	{ "why", 0, NULL, COMMAND_FORMAT, parse_switch, FIELD(session.why),
	  "say what stands out in a profile collected with --why" },
	{ "sched", 0, NULL, COMMANDS_WATCH, parse_switch, FIELD(session.sched),
	  "time on CPU, waiting for one, and blocked, and by whom" },
	{ "syscalls", 0, NULL, COMMANDS_WATCH, parse_switch, FIELD(session.syscalls),
	  "show system calls as leaves" },
	{ "slow", 0, "[PATH=]T", COMMANDS_WATCH, parse_slow, FIELD(session.slow),
	  "record each call over T, and explain it; repeatable" },
	{ "faults", 0, NULL, COMMANDS_WATCH, parse_switch, FIELD(session.faults),
	  "count minor and major page faults" },
	{ "alloc", 0, NULL, COMMANDS_WATCH, parse_switch, FIELD(session.alloc),
	  "count allocations, and the bytes still in use" },
	{ "counters", 0, NULL, COMMANDS_WATCH, parse_switch, FIELD(session.counters),
	  "sample cycles, instructions, cache and branch misses" },
	{ "func", 0, "[LIB:]GLOB", COMMANDS_WATCH, parse_list, FIELD(session.functions.probed),
	  "make spans of unmodified functions; repeatable" },
	{ "func", 0, "[LIB:]GLOB", COMMAND_LIST, parse_list, FIELD(session.functions.probed),
	  "show the functions that would be probed; repeatable" },
	{ "include", 0, "GLOB", COMMANDS_WATCH, parse_list, FIELD(session.functions.included),
	  "of -finstrument-functions, show only these; repeatable" },
	{ "exclude", 0, "GLOB", COMMANDS_WATCH | COMMAND_LIST, parse_list,
	  FIELD(session.functions.excluded), "leave these functions out; repeatable" },
	{ "stacks", 0, "HZ", COMMANDS_WATCH, parse_hertz, FIELD(session.stack_hertz),
	  "sample native stacks, under the open span if any" },
	{ "per-thread", 0, NULL, COMMANDS_WATCH, parse_switch, FIELD(session.per_thread),
	  "keep each thread's tree apart" },
	{ "every-event", 0, NULL, COMMANDS_COLLECT, parse_switch, FIELD(session.every_event),
	  "trap on each enter and leave, as a check; slow" },
	{ "overhead", 0, "T", COMMANDS_COLLECT, parse_time, FIELD(session.overhead_nanos),
	  "subtract T for each span, not the calibrated cost" },
	{ "fail-above", 0, "P%", COMMAND_DIFF, parse_percent, FIELD(fail_above_percent),
	  "exit 1 if a call is over P% slower, beyond the noise" },
	{ "statistic", 0, "S", COMMAND_DIFF, parse_statistic, FIELD(statistic),
	  "compare calls by mean (default), p50, p90, p99 or p999" },
	{ "input", 'i', "FILE", COMMAND_FORMAT, parse_list, FIELD(inputs),
	  "read FILE; repeatable (default: standard input)" },
	{ "from", 0, "WHEN", COMMANDS_READ, parse_moment, FIELD(from),
	  "windows after 90s, 2026-12-25T07:00:30Z or @UNIX_SECONDS" },
	{ "to", 0, "WHEN", COMMANDS_READ, parse_moment, FIELD(to), "windows before then" },
	{ "folded-unit", 0, "T", COMMANDS_READ, parse_unit, FIELD(folded_unit_nanos),
	  "what 1 is in a folded input (default: 1ns)" },
	{ "output", 'o', "FILE", COMMANDS_WRITE_PROFILES | COMMAND_LIST | COMMAND_CALIBRATE,
	  parse_text, FIELD(output_path), "write FILE (default: standard output)" },
	{ "output", 'o', "FILE", COMMAND_TOP, parse_text, FIELD(output_path),
	  "where the w key saves (default: spanbpf-PID-TIME.json)" },
	{ "format", 'f', "F", COMMANDS_WRITE_PROFILES, parse_text, FIELD(format_name),
	  "default: by -o's extension, else tree on a terminal, else json" },
	{ "format", 'f', "F", COMMAND_TOP, parse_text, FIELD(format_name),
	  "what it saves; default: by -o's extension, else json" },
	{ "format", 'f', "F", COMMAND_LIST | COMMAND_CALIBRATE, parse_text, FIELD(format_name),
	  "text (default) or json" },
	{ "metric", 'm', "M", COMMANDS_WRITE_PROFILES, parse_metric, FIELD(selection.metric),
	  "net (default), total, exclusive, count, on-cpu, off-cpu..." },
	{ "normalize-count", 'n', "N|PATH", COMMANDS_READ, parse_text, FIELD(normalize),
	  "divide by N, or by the count of the span at a.b.c" },
	{ "focus", 0, "SPAN", COMMANDS_WRITE_PROFILES, parse_list, FIELD(selection.focus),
	  "keep only what is in SPAN, a glob or a path; repeatable" },
	{ "ignore", 0, "SPAN", COMMANDS_WRITE_PROFILES, parse_list, FIELD(selection.ignore),
	  "give SPAN's time to its parent; repeatable" },
	{ "max-depth", 0, "N", COMMANDS_WRITE_PROFILES, parse_depth, FIELD(selection.max_depth),
	  "the same for paths deeper than N" },
	{ "min-percent", 0, "P", COMMANDS_WRITE_PROFILES, parse_percent,
	  FIELD(selection.min_percent), "the same for paths under P% of the whole" },
	{ "label", 0, "KEY=VALUE", COMMANDS_WRITE_PROFILES, parse_label, FIELD(grouping.filters),
	  "keep only spans with that label, a glob; repeatable" },
	{ "group-by", 0, "KEY", COMMANDS_WRITE_PROFILES, parse_list, FIELD(grouping.keys),
	  "one tree for each value of a label; repeatable" },
	{ "no-labels", 0, NULL, COMMANDS_WRITE_PROFILES, parse_switch, FIELD(grouping.drop_labels),
	  "add up the paths that labels have split" },
	{ "waits", 0, NULL, COMMANDS_WRITE_PROFILES | COMMAND_TOP, parse_switch, FIELD(keep_waits),
	  "show the time that was spent waiting for work" },
	{ "keep-empty", 'e', NULL, COMMANDS_COLLECT | COMMAND_FORMAT, parse_switch,
	  FIELD(keep_empty), "keep paths with no calls and no time" },
	{ "help", 'h', NULL, ~0U, parse_switch, FIELD(help), "show this" },
};

struct getopt_tables {
	struct option names[ARRAY_LENGTH(table) + 1];
	char letters[2 * ARRAY_LENGTH(table) + 3];
};

static int code_of(const struct option_info *info)
{
	return info->letter ? info->letter : FIRST_LONG_CODE + (int)(info - table);
}

static void build_tables(struct getopt_tables *tables, const struct command *command)
{
	struct option *name = tables->names;
	char *letter = tables->letters;

	memset(tables, 0, sizeof(*tables));
	/* What follows a command's name is the command's own. */
	if (command->bit == COMMAND_RUN)
		*letter++ = '+';
	*letter++ = ':';
	for (const struct option_info *info = table; info < table + ARRAY_LENGTH(table); info++) {
		if (!(info->commands & command->bit))
			continue;
		*name++ =
			(struct option){ info->name, info->argument != NULL, NULL, code_of(info) };
		if (info->letter)
			*letter++ = (char)info->letter;
		if (info->letter && info->argument)
			*letter++ = ':';
	}
}

static const struct option_info *find(const struct command *command, int code)
{
	for (const struct option_info *info = table; info < table + ARRAY_LENGTH(table); info++)
		if ((info->commands & command->bit) && code_of(info) == code)
			return info;
	return NULL;
}

static int refuse(const struct command *command, int code, const char *word, struct error *error)
{
	const struct option_info *info = find(command, optopt);

	if (code == ':' && info)
		return error_set(error, "--%s needs a value; write --%s %s", info->name, info->name,
				 info->argument);
	if (info)
		return error_set(error, "--%s takes no value; write it alone", info->name);
	if (optopt)
		return error_set(error, "%s has no option -%c; see `spanbpf %s --help`",
				 command->name, optopt, command->name);
	return error_set(error, "%s has no option %s; see `spanbpf %s --help`", command->name, word,
			 command->name);
}

/* Asking for a column is asking to collect it. */
static void imply_sources(struct options *options)
{
	struct session_options *session = &options->session;
	unsigned int column = METRIC_BIT(options->selection.metric);

	session->sched |= (column & METRICS_SCHED) || session->why || session->slow.count;
	session->syscalls |= session->why;
	session->faults |= (column & METRICS_FAULTS) != 0;
	session->alloc |= (column & METRICS_ALLOC) != 0;
	if (options->selection.metric == METRIC_SAMPLES && session->stack_hertz <= 0)
		session->stack_hertz = USUAL_HERTZ;
	session->counters |= (column & METRICS_COUNTERS) != 0;
}

int options_parse(struct options *options, const struct command *command, int argc, char **argv,
		  struct error *error)
{
	struct getopt_tables tables;
	int code;

	*options = (struct options){
		.session.overhead_nanos = -1,
		.selection.metric = METRIC_NET,
		.folded_unit_nanos = 1,
		.statistic = STATISTIC_MEAN,
		.fail_above_percent = -1,
	};
	build_tables(&tables, command);
	while ((code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1) {
		const struct option_info *info = find(command, code);

		if (!info)
			return refuse(command, code, argv[optind - 1], error);
		if (info->parse(optarg, (char *)options + info->offset, error))
			return error_prefix(error, "--%s", info->name);
	}
	imply_sources(options);
	if (options->session.functions.probed.count &&
	    (options->session.slow.count || options->session.alloc))
		return error_set(
			error,
			"--slow and --alloc are kept by the runtime, which cannot see the functions of --func; mark them with SPANBPF_FUNC, or build with -finstrument-functions");
	options->operands = argv + optind;
	options->operand_count = (size_t)(argc - optind);
	if (options->output_path && strcmp(options->output_path, "-") == 0)
		options->output_path = NULL;
	return 0;
}

void options_release(struct options *options)
{
	while (options->session.slow.count)
		free(options->session.slow.items[--options->session.slow.count].path);
	free(options->session.slow.items);
	free(options->session.functions.probed.items);
	free(options->session.functions.included.items);
	free(options->session.functions.excluded.items);
	free(options->grouping.filters.items);
	free(options->grouping.keys.items);
	free(options->inputs.items);
	free(options->selection.focus.items);
	free(options->selection.ignore.items);
}

void options_print_help(const struct command *command)
{
	printf("Usage: spanbpf %s\n\n%s\n\nOptions:\n", command->usage, command->description);
	for (const struct option_info *info = table; info < table + ARRAY_LENGTH(table); info++) {
		char spelling[48];

		if (!(info->commands & command->bit))
			continue;
		snprintf(spelling, sizeof(spelling), "%c%c%c --%s %s", info->letter ? '-' : ' ',
			 info->letter ? info->letter : ' ', info->letter ? ',' : ' ', info->name,
			 info->argument ? info->argument : "");
		printf("  %-29s %s\n", spelling, info->help);
	}
	if (command->bit & (COMMANDS_COLLECT | COMMAND_FORMAT)) {
		puts("\nFormats:");
		for (size_t index = 0; index < format_count; index++)
			printf("  %-11s %-17s %s\n", formats[index].name,
			       formats[index].extensions[0], formats[index].description);
	}
	printf("\nExample:\n  %s\n", command->example);
}
