/* SPDX-License-Identifier: MIT */
#include "collect/kernel/watch_programs.h"

#include "base/array.h"
#include "collect/kernel/machine.h"
#include "collect/kernel/probe_links.h"
#include "profile/metric.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <spanbpf/charges.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/events/perf_counters.h"
#include "watch.skel.h"

#define HOST_PID_NAMESPACE_INODE 0xeffffffcU

struct watch_info {
	enum watch watch;
	const char *option;
	const char *needs; /* completes "this kernel refused ..." */
	const char *programs[3];
	unsigned int metrics; /* apart from those of perf events */
};

static const struct watch_info watch_table[] = {
	{ WATCH_SCHED,
	  "--sched",
	  "the tracepoints sched_switch and sched_waking",
	  { "on_switch", "on_waking", "on_sched_exit" },
	  METRICS_SCHED },
	{ WATCH_SYSCALLS,
	  "--syscalls",
	  "the tracepoints sys_enter and sys_exit",
	  { "on_syscall_exit", "on_syscall_enter" },
	  0 },
	{ WATCH_FAULTS, "--faults", "BPF on perf events", { "on_fault" }, 0 },
	{ WATCH_COUNTERS, "--counters", "BPF on perf events", { "on_counter" }, 0 },
	{ WATCH_SLOW, "--slow", "the BPF ring buffer", { "on_slow" }, 0 },
	{ WATCH_ENGINE, NULL, "its BPF programs", { NULL }, 0 },
	{ WATCH_STACKS, "--stacks", "BPF on perf events", { "on_sample" }, 0 },
	{ WATCH_CALL_SAMPLES, "what slow calls ran", "BPF on perf events", { "on_sample" }, 0 },
};

static struct bpf_program *program_named(const struct watch_programs *programs, const char *name)
{
	return name ? bpf_object__find_program_by_name(programs->skeleton->obj, name) : NULL;
}

static void unlink_to(struct watch_programs *programs, size_t count)
{
	while (programs->link_count > count)
		bpf_link__destroy(programs->links[--programs->link_count]);
}

/* This and the functions that call it leave the cause of a failure in errno. */
static bool keep_link(struct watch_programs *programs, struct bpf_link *link)
{
	struct error ignored;

	if (!link)
		return false;
	if (array_reserve(programs->links, programs->link_capacity, programs->link_count + 1,
			  &ignored)) {
		bpf_link__destroy(link);
		errno = ENOMEM;
		return false;
	}
	programs->links[programs->link_count++] = link;
	return true;
}

/* Returns the inode of the loader's PID namespace, or 0 for the host's. */
static uint32_t foreign_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != HOST_PID_NAMESPACE_INODE
		       ? (uint32_t)status.st_ino
		       : 0;
}

/* Shrinks the maps that are not used, so that they take no memory and no time to read. */
static void configure(struct watch_programs *programs, unsigned int watches)
{
	struct watch_bpf *skeleton = programs->skeleton;

	skeleton->rodata->settings =
		(struct watch_settings){ (watches & WATCH_ENGINE) != 0,
					 (watches & WATCH_STACKS) != 0, foreign_pid_namespace(),
					 programs->kernel_stacks };
	bpf_program__set_autoload(skeleton->progs.on_sleeper,
				  (watches & WATCH_STACKS) && (watches & WATCH_SCHED));
	skeleton->bss->globals.sample_nanos = programs->sample_nanos;
	if (watches & WATCH_SLOW)
		probe_programs_enable(skeleton->obj, "on_slow");
	if (watches & WATCH_ENGINE)
		programs->engine->configure(skeleton->obj);
	if (!(watches & WATCH_SYSCALLS))
		bpf_map__set_max_entries(skeleton->maps.syscalls, 1);
	if (watches & WATCHES_WITH_SAMPLES)
		bpf_map__set_max_entries(skeleton->maps.stack_scratch,
					 (uint32_t)libbpf_num_possible_cpus());
}

static void choose_programs(struct watch_programs *programs, unsigned int watches, bool are_loaded)
{
	for (const struct watch_info *info = watch_table;
	     info < watch_table + ARRAY_LENGTH(watch_table); info++)
		for (size_t index = 0;
		     (watches & info->watch) && index < ARRAY_LENGTH(info->programs) &&
		     info->programs[index];
		     index++)
			bpf_program__set_autoload(program_named(programs, info->programs[index]),
						  are_loaded);
}

static bool start(struct watch_programs *programs, unsigned int watches)
{
	struct bpf_program *program = NULL;

	unlink_to(programs, 0);
	programs->task_link = NULL;
	watch_bpf__destroy(programs->skeleton);
	programs->skeleton = watch_bpf__open();
	if (!programs->skeleton)
		return false;
	choose_programs(programs, ~watches, false);
	choose_programs(programs, watches, true);
	configure(programs, watches);
	if (watch_bpf__load(programs->skeleton) != 0)
		return false;
	while ((program = bpf_object__next_program(programs->skeleton->obj, program))) {
		if (!bpf_program__autoload(program) ||
		    bpf_program__type(program) != BPF_PROG_TYPE_TRACING)
			continue;
		if (!keep_link(programs, bpf_program__attach(program)))
			return false;
		if (program == programs->skeleton->progs.on_sleeper)
			programs->task_link = programs->links[programs->link_count - 1];
	}
	return true;
}

/* The counters are pinned, because the kernel would otherwise multiplex them and miss counts. */
static bool attach_on_each_cpu(struct watch_programs *programs, const struct perf_counter *info)
{
	struct bpf_perf_event_opts options = { .sz = sizeof(options), .bpf_cookie = info->charge };
	struct perf_event_attr attributes = { .type = info->type,
					      .size = sizeof(attributes),
					      .config = info->config,
					      .sample_period = info->period
								       ? info->period
								       : programs->sample_nanos,
					      .pinned = info->type == PERF_TYPE_HARDWARE,
					      .exclude_idle = info->type == PERF_TYPE_SOFTWARE };
	const struct bpf_program *program =
		info->watch == WATCH_FAULTS	     ? programs->skeleton->progs.on_fault
		: info->watch & WATCHES_WITH_SAMPLES ? programs->skeleton->progs.on_sample
						     : programs->skeleton->progs.on_counter;
	size_t before = programs->link_count;

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int descriptor = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1,
					      PERF_FLAG_FD_CLOEXEC);
		struct bpf_link *link;
		uint64_t count;

		if (descriptor < 0 && errno == ENODEV) /* the CPU is offline */
			continue;
		link = descriptor < 0
			       ? NULL
			       : bpf_program__attach_perf_event_opts(program, descriptor, &options);
		if (descriptor >= 0 && !link)
			close(descriptor);
		/* A pinned event that found no free counter reads as empty. */
		if (!keep_link(programs, link) || read(descriptor, &count, sizeof(count)) <= 0) {
			unlink_to(programs, before);
			return false;
		}
	}
	return programs->link_count > before;
}

static void attach_perf_events(struct watch_programs *programs, enum watch watch,
			       struct warnings *warnings)
{
	if (!(watch & programs->watches))
		return;
	for (const struct perf_counter *each = perf_counters; each < perf_counters + PERF_COUNTERS;
	     each++)
		if (each->watch == watch && attach_on_each_cpu(programs, each))
			programs->metrics |= perf_counter_columns(each);
	perf_counters_warn(watch, programs->metrics, warnings);
}

static unsigned int find_working(struct watch_programs *programs, unsigned int watches,
				 struct warnings *warnings)
{
	struct error warning;

	for (const struct watch_info *info = watch_table;
	     info < watch_table + ARRAY_LENGTH(watch_table); info++) {
		if (!(watches & info->watch) || start(programs, info->watch))
			continue;
		error_format(&warning, "%s is left out, as this kernel refused %s: %s",
			     info->option ? info->option : programs->engine->option, info->needs,
			     machine_explain_refusal(errno, &(struct error){ 0 }));
		warnings_add(warnings, &warning);
		watches &= ~info->watch;
	}
	return watches;
}

int watch_programs_start(struct watch_programs *programs, unsigned int watches,
			 struct warnings *warnings, struct error *error)
{
	machine_quieten_libbpf();
	if (!start(programs, watches)) {
		watches = find_working(programs, watches, warnings);
		if (!start(programs, watches))
			return error_set(
				error,
				"this kernel refused BPF on its tracepoints, which options such as --sched need: %s",
				machine_explain_refusal(errno, &(struct error){ 0 }));
	}
	programs->watches = watches;
	for (const struct watch_info *info = watch_table;
	     info < watch_table + ARRAY_LENGTH(watch_table); info++)
		programs->metrics |= watches & info->watch ? info->metrics : 0;
	attach_perf_events(programs, WATCH_FAULTS, warnings);
	attach_perf_events(programs, WATCH_COUNTERS, warnings);
	attach_perf_events(programs, WATCH_STACKS, warnings);
	attach_perf_events(programs, WATCH_CALL_SAMPLES, warnings);
	return 0;
}

void watch_programs_release(struct watch_programs *programs)
{
	unlink_to(programs, 0);
	watch_bpf__destroy(programs->skeleton);
	free(programs->links);
}
