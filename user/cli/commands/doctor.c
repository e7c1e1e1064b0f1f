/* SPDX-License-Identifier: MIT */
#include "cli/io/report.h"
#include "cli/options/options.h"
#include "collect/kernel/bpf_process_events.h"
#include "collect/kernel/calibrate.h"
#include "collect/kernel/ledger_programs.h"
#include "collect/kernel/machine.h"
#include "collect/rootless/perf_watcher.h"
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

static int check_perf(struct error *finding)
{
	struct watcher_request request = { .watches = WATCH_SCHED | WATCH_STACKS,
					   .sample_nanos = NANOS_PER_SECOND };
	struct warnings warnings = { 0 };
	struct watcher *watcher = perf_watcher_new(&request, &warnings, finding);

	if (!watcher)
		return 1;
	watcher->type->free(watcher);
	error_format(finding, "%s",
		     warnings.count ? warnings.items[0].message
				    : "context switches and samples of your own processes");
	return warnings.count != 0;
}

static int check_agent(struct error *finding)
{
	struct process_events *events = bpf_process_events_new(NULL, NULL, finding);

	if (!events)
		return 1;
	process_events_free(events);
	error_format(finding, "BPF can follow processes");
	return 0;
}

/* Returns the check's result. */
static int show(const struct machine_check *check)
{
	struct error finding;
	int result = check->run(&finding);

	printf("%-8s %-8s %s\n", result ? "limited" : "ok", check->name, finding.message);
	return result;
}

/* What lets a feature work. */
enum means {
	ANYWAY = 1,
	BY_BPF = 2,
	BY_BPF_OPTIONS = 4,
	BY_PERF = 8,
	BY_WRITING = 16,
	BY_OTHERS_RIGHTS = 32,
};

static const struct {
	const char *name;
	unsigned int means; /* any one of these will do */
	const char *remedy;
} features[] = {
	{ "run, attach, top and agent, on your own processes", ANYWAY, NULL },
	{ "labels, hooks, --slow and --alloc", ANYWAY, NULL },
	{ "--sched, --stacks, --faults and --why", BY_BPF_OPTIONS | BY_PERF,
	  "root, or perf events" },
	{ "attach sees a thread that stays in one span", BY_WRITING,
	  "root, or kernel.yama.ptrace_scope 0" },
	{ "kernelCount, --every-event and older runtimes", BY_BPF, "root" },
	{ "--func, --syscalls, and who blocked a span", BY_BPF_OPTIONS, "root" },
	{ "other users' processes", BY_OTHERS_RIGHTS, "root" },
};

static void show_features(unsigned int means)
{
	printf("\nAs this user:\n");
	for (size_t index = 0; index < ARRAY_LENGTH(features); index++)
		if (features[index].means & means)
			printf("  %-4s %s\n", "yes", features[index].name);
		else
			printf("  %-4s %s: needs %s\n", "no", features[index].name,
			       features[index].remedy);
}

static int run(const struct options *options)
{
	unsigned int means = ANYWAY | BY_BPF;
	struct calibration calibration;
	struct error error;

	if (options->operand_count)
		return report_usage("doctor takes no '%s'; see `spanbpf doctor --help`",
				    options->operands[0]);
	for (size_t index = 0; index < machine_check_count; index++)
		if (show(&machine_checks[index]) < 0)
			means &= ~BY_BPF;
	show(&(struct machine_check){ "clock", check_clock });
	if ((means & BY_BPF) && show(&(struct machine_check){ "trial", check_trial }))
		means &= ~BY_BPF;
	if (means & BY_BPF) {
		means |= show(&(struct machine_check){ "options", check_options }) ? 0
										   : BY_BPF_OPTIONS;
		show(&(struct machine_check){ "agent", check_agent });
	} else if (!show(&(struct machine_check){ "perf", check_perf })) {
		means |= BY_PERF;
	}
	means |= machine_may_write_to_own() ? BY_WRITING : 0;
	means |= machine_may_open_others() ? BY_OTHERS_RIGHTS : 0;
	if (calibrate_spans(calibrate_default_clock(), false, NULL, &calibration, &error)) {
		printf("%-8s %-8s %s\n", "MISSING", "spans", error.message);
		fflush(stdout);
		log_line("attach and run cannot work here; mend what is MISSING above");
		return EXIT_FAILURE;
	}
	show_features(means);
	return 0;
}

const struct command doctor_command = {
	.name = "doctor",
	.bit = COMMAND_DOCTOR,
	.summary = "say what this machine lacks, and how to get it",
	.usage = "doctor",
	.description =
		"Checks the kernel and your rights, tries each way of collecting, and ends with what works as this user.\n"
		"Exits 1 if anything is MISSING; what is only limited leaves spans working.",
	.example = "spanbpf doctor",
	.run = run,
};
