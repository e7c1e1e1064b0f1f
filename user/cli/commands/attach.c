/* SPDX-License-Identifier: MIT */
#include "cli/commands/record.h"
#include "cli/io/report.h"

static struct target *make_target(const struct options *options, const sigset_t *signal_mask,
				  struct error *error)
{
	(void)signal_mask;
	return target_attach(options->pid, &options->session, error);
}

static int run(const struct options *options)
{
	if (options->operand_count)
		return report_usage("attach takes no '%s'; name the process with -p PID",
				    options->operands[0]);
	if (!options->pid)
		return report_usage("attach needs a process; name it with -p PID");
	return record(options, make_target);
}

const struct command attach_command = {
	.name = "attach",
	.bit = COMMAND_ATTACH,
	.summary = "profile a running process",
	.usage = "attach -p PID [OPTION]...",
	.description = "Profiles a running process until Ctrl-C, the end of -d, or its exit.\n"
		       "Without root, it must be one of your own.",
	.example = "sudo spanbpf attach -p \"$(pgrep -n server)\" -d 60 -w 1s -o server.json",
	.run = run,
};
