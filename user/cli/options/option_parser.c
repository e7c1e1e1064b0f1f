/* SPDX-License-Identifier: MIT */
#include "cli/options/option_parser.h"

#include "base/array.h"
#include "cli/options/option_table.h"
#include "profile/spread.h"

#include <getopt.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LONG_CODE 256

struct getopt_tables {
	struct option names[OPTIONS_MAX + 1];
	char letters[2 * OPTIONS_MAX + 3];
};

static int code_of(const struct option_info *info)
{
	return info->letter ? info->letter : FIRST_LONG_CODE + (int)(info - option_table);
}

static void build_tables(struct getopt_tables *tables, const struct command *command)
{
	struct option *name = tables->names;
	char *letter = tables->letters;

	memset(tables, 0, sizeof(*tables));
	/* In `run`, options after the first operand belong to the command that is run. */
	if (command->bit == COMMAND_RUN)
		*letter++ = '+';
	*letter++ = ':';
	for (const struct option_info *info = option_table; info->name; info++) {
		if (!(info->commands & command->bit))
			continue;
		*name++ = (struct option){ info->name,
					   option_needs_argument(info) ? required_argument
					   : info->argument	       ? optional_argument
								       : no_argument,
					   NULL, code_of(info) };
		if (info->letter)
			*letter++ = (char)info->letter;
		if (info->letter && info->argument)
			*letter++ = ':';
	}
}

static const struct option_info *find(const struct command *command, int code)
{
	for (const struct option_info *info = option_table; info->name; info++)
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

/* Turns on the collection that other options need, such as --sched for `-m off-cpu`. */
static void imply_collection(struct options *options)
{
	struct session_options *session = &options->session;
	unsigned int column = METRIC_BIT(options->selection.metric);

	session->sched |= (column & METRICS_SCHED) || session->why || session->slow.count;
	session->follow_forks |= session->probes.follows_forks;
	session->syscalls |= session->why == WHY_FULL;
	session->faults |= (column & METRICS_FAULTS) != 0;
	session->alloc |= (column & METRICS_ALLOC) != 0;
	if ((options->selection.metric == METRIC_SAMPLES || session->kernel_stacks) &&
	    session->stack_hertz <= 0)
		session->stack_hertz = USUAL_HERTZ;
	session->counters |= (column & METRICS_COUNTERS) != 0;
}

static int take(struct options *options, const struct command *command,
		const struct option_info *info, struct error *error)
{
	struct flag_list *flags = &options->flags;

	if (info->parse && (!info->setting || command->bit != COMMAND_AGENT))
		return info->parse(optarg, (char *)options + info->offset, error);
	if (array_reserve(flags->items, flags->capacity, flags->count + 1, error))
		return -1;
	flags->items[flags->count++] =
		(struct flag){ info->name, info->setting, info->argument ? optarg : NULL };
	return 0;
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
		if (take(options, command, info, error))
			return error_prefix(error, "--%s", info->name);
	}
	imply_collection(options);
	if (session_check_options(&options->session, error))
		return -1;
	options->operands = argv + optind;
	options->operand_count = (size_t)(argc - optind);
	if (options->output_path && strcmp(options->output_path, "-") == 0)
		options->output_path = NULL;
	return 0;
}

void options_release(struct options *options)
{
	slow_rule_list_release(&options->session.slow);
	free(options->flags.items);
	probe_choice_release(&options->session.probes);
	free(options->grouping.filters.items);
	free(options->grouping.keys.items);
	free(options->inputs.items);
	free(options->symbol_directories.items);
	free(options->selection.focus.items);
	free(options->selection.ignore.items);
}
