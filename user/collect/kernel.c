/* SPDX-License-Identifier: MIT */
#include "collect/kernel.h"

#include "base/array.h"
#include "collect/map_listing.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "count.skel.h"
#include "nest.skel.h"

#define REMEDY \
	"allow bpf and perf_event_open in any seccomp filter or security module (SPANBPF_DEBUG=1 shows libbpf's log)"

struct kernel {
	struct count_bpf *count;
	struct nest_bpf *nest;
	struct bpf_program *programs[PROBE_KINDS];
	struct map_listing calls; /* each value is one for each possible CPU */
	int losses_map;
	size_t cpus;
	uint64_t *losses; /* room for one cause's */
	struct kernel_count *counts;
	size_t count_capacity;
};

static int load_count(struct kernel *kernel)
{
	kernel->count = count_bpf__open_and_load();
	if (!kernel->count)
		return -1;
	kernel->programs[PROBE_COUNT] = kernel->count->progs.on_count;
	kernel->calls.map = bpf_map__fd(kernel->count->maps.path_calls);
	kernel->losses_map = bpf_map__fd(kernel->count->maps.losses);
	return 0;
}

static int load_nest(struct kernel *kernel)
{
	kernel->nest = nest_bpf__open_and_load();
	if (!kernel->nest)
		return -1;
	kernel->programs[PROBE_ENTER] = kernel->nest->progs.on_enter;
	kernel->programs[PROBE_LEAVE] = kernel->nest->progs.on_leave;
	kernel->calls.map = bpf_map__fd(kernel->nest->maps.path_calls);
	kernel->losses_map = bpf_map__fd(kernel->nest->maps.losses);
	return 0;
}

static int load(struct kernel *kernel, bool every_event, struct error *error)
{
	int cpus;

	if (!getenv("SPANBPF_DEBUG"))
		libbpf_set_print(NULL);
	cpus = libbpf_num_possible_cpus();
	if (cpus <= 0)
		return error_set(error, "cannot count the CPUs; mount /sys");
	kernel->cpus = (size_t)cpus;
	kernel->calls.key_bytes = sizeof(uint64_t);
	kernel->calls.value_bytes = kernel->cpus * sizeof(uint64_t);
	kernel->losses = calloc(kernel->cpus, sizeof(*kernel->losses));
	if (!kernel->losses)
		return error_no_memory(error);
	if (every_event ? load_nest(kernel) : load_count(kernel))
		return error_set(error, "the kernel refused the BPF programs (%s); " REMEDY,
				 strerror(errno));
	return 0;
}

struct kernel *kernel_new(bool every_event, struct error *error)
{
	struct kernel *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		(void)error_no_memory(error);
	else if (load(kernel, every_event, error) == 0)
		return kernel;
	kernel_free(kernel);
	return NULL;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	count_bpf__destroy(kernel->count);
	nest_bpf__destroy(kernel->nest);
	map_listing_release(&kernel->calls);
	free(kernel->losses);
	free(kernel->counts);
	free(kernel);
}

void kernel_use_program(struct kernel *kernel, enum probe probe, struct bpf_program *program)
{
	kernel->programs[probe] = program;
}

int kernel_attach(struct kernel *kernel, pid_t tid, int file, const struct probe_places *places,
		  struct bpf_link *links[PROBE_KINDS], struct error *error)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	/* Leave before enter, so that BPF's stack never has a span whose end it missed. */
	for (int probe = PROBE_KINDS - 1; probe >= 0; probe--) {
		struct bpf_uprobe_opts options = { .sz = sizeof(options),
						   .ref_ctr_offset = places->semaphore[probe] };

		if (!kernel->programs[probe])
			continue;
		links[probe] = bpf_program__attach_uprobe_opts(kernel->programs[probe], tid, path,
							       places->code[probe], &options);
		if (!links[probe])
			return error_set(error, "the kernel refused a uprobe (%s); " REMEDY,
					 strerror(errno));
	}
	return 0;
}

static uint64_t sum_over_cpus(const struct kernel *kernel, const uint64_t *values)
{
	uint64_t sum = 0;

	for (size_t cpu = 0; cpu < kernel->cpus; cpu++)
		sum += values[cpu];
	return sum;
}

static int read_calls(struct kernel *kernel, struct kernel_reading *reading, struct error *error)
{
	struct map_listing *listing = &kernel->calls;

	if (map_listing_read(listing, error) ||
	    array_reserve(kernel->counts, kernel->count_capacity, listing->count, error))
		return -1;
	for (size_t index = 0; index < listing->count; index++) {
		uint64_t calls =
			sum_over_cpus(kernel, (uint64_t *)listing->values + index * kernel->cpus);

		kernel->counts[index] =
			(struct kernel_count){ ((uint64_t *)listing->keys)[index], calls };
		reading->all_calls += calls;
	}
	reading->counts = kernel->counts;
	reading->count = listing->count;
	return 0;
}

int kernel_read(struct kernel *kernel, struct kernel_reading *reading, struct error *error)
{
	*reading = (struct kernel_reading){ 0 };
	for (uint32_t cause = 0; cause < KERNEL_LOSS_KINDS; cause++) {
		if (bpf_map_lookup_elem(kernel->losses_map, &cause, kernel->losses))
			return error_from_errno(error, "read the BPF map of losses");
		reading->losses[cause] = sum_over_cpus(kernel, kernel->losses);
	}
	return read_calls(kernel, reading, error);
}
