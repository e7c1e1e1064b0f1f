/* SPDX-License-Identifier: MIT */
#include "cli/commands/record.h"
#include "cli/io/output.h"
#include "cli/io/report.h"

static struct target *make_target(const struct options *options, const sigset_t *signal_mask,
				  struct error *error)
{
	struct invoker invoker = invoker_from_environment();

	return target_run(options->operands, signal_mask, &invoker, &options->session, error);
}

static int run(const struct options *options)
{
	if (!options->operand_count)
		return report_usage(
			"run needs a command; write `spanbpf run -- ./program ARGUMENTS`");
	return record(options, make_target);
}

const struct command run_command = {
	.name = "run",
	.bit = COMMAND_RUN,
	.summary = "profile a command from its start",
	.usage = "run [OPTION]... -- COMMAND [ARGUMENT]...",
	.description =
		"Runs a command and profiles every program with spans that it starts, as one tree.\n"
		"Exits with the command's status. Under sudo, the command runs as you.",
	.example = "sudo spanbpf run -o batch.svg -- ./batch --size 1000",
	.run = run,
};
