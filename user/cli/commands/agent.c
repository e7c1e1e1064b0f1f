/* SPDX-License-Identifier: MIT */
#include "agent/agent.h"

#include "agent/channel/net_process.h"
#include "cli/io/report.h"
#include "cli/io/signals.h"
#include "cli/options/options.h"

static int refuse(const struct config *config, const struct error *error)
{
	return config->origins.blames_flag ? report_usage("%s", error->message)
					   : report_failure(error);
}

static int serve(const struct options *options, struct config *config)
{
	struct agent *agent = NULL;
	struct signals signals;
	struct error error;
	bool stops = false, from_terminal;
	int number;

	/* Even under nohup, as it means no end here. */
	signal(SIGHUP, SIG_DFL);
	if (signals_open(&signals, &error) == 0)
		agent = agent_new(config, &error);
	while (agent && !stops) {
		agent_run(agent, signals.descriptor);
		while (!stops && (number = signals_next(&signals, &from_terminal))) {
			if (number == SIGHUP)
				agent_reload(agent, options->config_path, &options->flags);
			else
				stops = signal_means_stop(number);
		}
	}
	signals_close(&signals);
	if (!agent)
		return report_failure(&error);
	agent_free(agent);
	return 0;
}

static int run(const struct options *options)
{
	struct config config;
	struct error error;
	int status = 0;

	if (options->operand_count)
		return report_usage("agent takes no '%s'; name a file of settings with -c FILE",
				    options->operands[0]);
	if (config_load(&config, options->config_path, &options->flags, NULL, &error) ||
	    net_process_run("check", &config, 0, &error))
		status = refuse(&config, &error);
	else if (options->check)
		log_line("the settings are good");
	else
		status = serve(options, &config);
	config_release(&config);
	return status;
}

const struct command agent_command = {
	.name = "agent",
	.bit = COMMAND_AGENT,
	.summary = "profile continuously: serve, push, schedule, trigger",
	.usage = "agent [-c FILE] [OPTION]...",
	.description =
		"Profiles its targets through their restarts, until it is stopped. Without root, they must be your own.\n"
		"If it is not told to listen, push or dump, it listens on 127.0.0.1:7726.",
	.example = "sudo spanbpf agent --process server --sched --listen 127.0.0.1:7726",
	.run = run,
};
