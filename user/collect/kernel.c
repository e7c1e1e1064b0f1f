/* SPDX-License-Identifier: MIT */
#include "collect/kernel.h"

#include "base/array.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "count.skel.h"
#include "nest.skel.h"

#define BATCH_PATHS 1024
#define REMEDY \
	"allow bpf and perf_event_open in any seccomp filter or security module (SPANBPF_DEBUG=1 shows libbpf's log)"

struct kernel {
	struct count_bpf *count;
	struct nest_bpf *nest;
	struct bpf_program *programs[PROBE_KINDS];
	int calls_map, losses_map;
	size_t cpus;
	uint64_t keys[BATCH_PATHS];
	uint64_t *values; /* for each key of a batch, one for each possible CPU */
	struct kernel_count *counts;
	size_t count_capacity;
};

static int load_count(struct kernel *kernel)
{
	kernel->count = count_bpf__open_and_load();
	if (!kernel->count)
		return -1;
	kernel->programs[PROBE_COUNT] = kernel->count->progs.on_count;
	kernel->calls_map = bpf_map__fd(kernel->count->maps.path_calls);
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
	kernel->calls_map = bpf_map__fd(kernel->nest->maps.path_calls);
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
	kernel->values = calloc(BATCH_PATHS * kernel->cpus, sizeof(*kernel->values));
	if (!kernel->values)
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
	free(kernel->values);
	free(kernel->counts);
	free(kernel);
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

static uint64_t sum_over_cpus(const struct kernel *kernel, size_t key)
{
	uint64_t sum = 0;

	for (size_t cpu = 0; cpu < kernel->cpus; cpu++)
		sum += kernel->values[key * kernel->cpus + cpu];
	return sum;
}

static int read_calls(struct kernel *kernel, struct kernel_reading *reading, struct error *error)
{
	uint64_t position = 0;
	int status = 0;

	for (bool first = true; status == 0; first = false) {
		uint32_t count = BATCH_PATHS;

		status =
			bpf_map_lookup_batch(kernel->calls_map, first ? NULL : &position, &position,
					     kernel->keys, kernel->values, &count, NULL);
		if (status && errno != ENOENT)
			return error_from_errno(error, "read the BPF map of path counts");
		if (array_reserve(kernel->counts, kernel->count_capacity, reading->count + count,
				  error))
			return -1;
		for (size_t key = 0; key < count; key++) {
			uint64_t calls = sum_over_cpus(kernel, key);

			kernel->counts[reading->count++] =
				(struct kernel_count){ kernel->keys[key], calls };
			reading->all_calls += calls;
		}
	}
	reading->counts = kernel->counts;
	return 0;
}

int kernel_read(struct kernel *kernel, struct kernel_reading *reading, struct error *error)
{
	*reading = (struct kernel_reading){ 0 };
	for (uint32_t cause = 0; cause < KERNEL_LOSS_KINDS; cause++) {
		if (bpf_map_lookup_elem(kernel->losses_map, &cause, kernel->values))
			return error_from_errno(error, "read the BPF map of losses");
		reading->losses[cause] = sum_over_cpus(kernel, 0);
	}
	return read_calls(kernel, reading, error);
}
