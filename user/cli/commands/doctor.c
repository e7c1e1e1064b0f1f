/* SPDX-License-Identifier: MIT */
#include "cli/io/report.h"
#include "cli/options/options.h"
#include "collect/kernel/calibrate.h"
#include "collect/kernel/ledger_programs.h"
#include "collect/kernel/machine.h"
#include "collect/kernel/process_events.h"
#include "collect/session/trial.h"

static int check_clock(struct error *finding)
{
	bool is_counter = calibrate_default_clock() == SPAN_CLOCK_COUNTER;

	error_format(
		finding,
		is_counter
			? "the cycle counter"
			: "CLOCK_MONOTONIC, which makes spans dearer: the kernel does not trust the cycle counter, or SPANBPF_CLOCK is set");
	return !is_counter;
}

static int check_trial(struct error *finding)
{
	struct calibration calibration = { 0 };
	struct ledger_programs *every_event = ledger_programs_new(true, finding);
	bool failed = !every_event || calibrate_trap(&calibration, NULL, finding);

	ledger_programs_free(every_event);
	if (failed)
		return -1;
	error_format(finding, "BPF counted every hit of a uprobe, at %.0f ns each",
		     calibration.trap_nanos);
	return 0;
}

static int check_options(struct error *finding)
{
	if (trial_load_programs(finding))
		return 1;
	error_format(finding, "the programs of --why, --faults, --func and --stacks load");
	return 0;
}

static int check_agent(struct error *finding)
{
	struct process_events *events = process_events_new(NULL, NULL, finding);

	if (!events)
		return 1;
	process_events_free(events);
	error_format(finding, "BPF can follow processes");
	return 0;
}

/* Returns 1 if it failed. */
static int show(const struct machine_check *check)
{
	struct error finding;
	int result = check->run(&finding);

	printf("%-8s %-8s %s\n",
	       result < 0 ? "MISSING"
	       : result	  ? "limited"
			  : "ok",
	       check->name, finding.message);
	return result < 0;
}

static int run(const struct options *options)
{
	int failures = 0;

	if (options->operand_count)
		return report_usage("doctor takes no '%s'; see `spanbpf doctor --help`",
				    options->operands[0]);
	for (size_t index = 0; index < machine_check_count; index++)
		failures += show(&machine_checks[index]);
	show(&(struct machine_check){ "clock", check_clock });
	if (!failures)
		failures += show(&(struct machine_check){ "trial", check_trial });
	if (!failures) {
		show(&(struct machine_check){ "options", check_options });
		show(&(struct machine_check){ "agent", check_agent });
	}
	fflush(stdout);
	if (failures)
		log_line("attach and run cannot work here; mend what is MISSING above");
	return failures != 0;
}

const struct command doctor_command = {
	.name = "doctor",
	.bit = COMMAND_DOCTOR,
	.summary = "say what this machine lacks, and how to get it",
	.usage = "doctor",
	.description =
		"Checks the kernel and your rights, then tries a real uprobe and each BPF program. Exits 1 if anything is MISSING; what is only limited leaves spans working.",
	.example = "sudo spanbpf doctor",
	.run = run,
};
