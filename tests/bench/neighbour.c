/* SPDX-License-Identifier: MIT */
/*
 * What the loader's BPF programs cost a process that is not profiled. It attaches them itself, so
 * that a measurement with them lies within milliseconds of two without. Prints a line for each:
 * the programs, the operation, and its nanoseconds without and with them.
 */
#include "operations.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <spanbpf/charges.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "watch.skel.h"

#define ROUNDS 61
#define BATCHES 20
#define HOOKS_MAX 5
#define WHY_SAMPLE_NANOS 1003009

static struct watch_bpf *watch;

static int on_event(const struct bpf_program *program, uint64_t config, uint64_t period)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = config,
					      .sample_period = period };
	int event = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, 0);

	return ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) == 0 ? event : -1;
}

/* One of ours, by its name; or else a program that does nothing, on the tracepoint of that name. */
static int hook(const char *name)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV },
						   { .code = BPF_JMP | BPF_EXIT } };
	const struct bpf_program *ours = bpf_object__find_program_by_name(watch->obj, name);
	static int empty;

	if (!empty)
		empty = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", nothing, 2, NULL);
	if (ours == watch->progs.on_fault)
		return on_event(ours, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1);
	if (ours == watch->progs.on_sample)
		return on_event(ours, PERF_COUNT_SW_CPU_CLOCK, WHY_SAMPLE_NANOS);
	return ours ? bpf_raw_tracepoint_open(NULL, bpf_program__fd(ours))
		    : bpf_raw_tracepoint_open(name, empty);
}

static void measure(const char *label, const char *const *hooks, const char *name,
		    void (*operation)(void))
{
	double before = best_nanos(operation, BATCHES), with;
	int links[HOOKS_MAX], count = 0;

	for (; count < HOOKS_MAX && hooks[count]; count++) {
		links[count] = hook(hooks[count]);
		if (links[count] < 0)
			exit(1);
	}
	with = best_nanos(operation, BATCHES);
	while (count)
		close(links[--count]);
	printf("%s\t%s\t%f\t%f\n", label, name, (before + best_nanos(operation, BATCHES)) / 2,
	       with);
}

int main(void)
{
	static const struct {
		const char *label, *hooks[HOOKS_MAX];
	} cases[] = {
		{ "nothing (noise)", { NULL } },
		{ "an empty program on sched_switch", { "sched_switch" } },
		{ "and on sched_waking", { "sched_switch", "sched_waking" } },
		{ "--sched", { "on_switch", "on_waking" } },
		{ "--syscalls", { "on_syscall_enter", "on_syscall_exit" } },
		{ "--why=light", { "on_switch", "on_waking", "on_sample" } },
		{ "--why",
		  { "on_switch", "on_waking", "on_sample", "on_syscall_enter",
		    "on_syscall_exit" } },
		{ "--faults", { "on_fault" } },
	};

	prepare_operations();
	if (fork() == 0)
		for (close(there[1]);;)
			pass(there[0], back[1]);
	watch = watch_bpf__open_and_load();
	for (int round = 0; watch && round < ROUNDS; round++) {
		for (size_t index = 0; index < sizeof(cases) / sizeof(*cases); index++) {
			measure(cases[index].label, cases[index].hooks, "ping-pong", round_trip);
			measure(cases[index].label, cases[index].hooks, "100 getppids",
				system_calls);
			measure(cases[index].label, cases[index].hooks, "page fault", fault);
		}
	}
	return !watch;
}
