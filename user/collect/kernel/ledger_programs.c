/* SPDX-License-Identifier: MIT */
#include "collect/kernel/ledger_programs.h"

#include "base/array.h"
#include "collect/kernel/machine.h"
#include "collect/kernel/map_listing.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "count.skel.h"
#include "nest.skel.h"

struct ledger_programs {
	struct count_bpf *count;
	struct nest_bpf *nest;
	struct probe_programs programs;
	struct map_listing calls; /* each entry has a value for each possible CPU */
	int losses_map;
	size_t cpus;
	uint64_t *losses; /* room for one cause's value on each CPU */
	struct kernel_count *counts;
	size_t count_capacity;
};

static int load_count(struct ledger_programs *ledger)
{
	ledger->count = count_bpf__open();
	if (!ledger->count)
		return -1;
	probe_programs_enable(ledger->count->obj, "on_count");
	if (count_bpf__load(ledger->count))
		return -1;
	probe_programs_set(&ledger->programs, PROBE_COUNT, ledger->count->obj, "on_count");
	ledger->calls.map = bpf_map__fd(ledger->count->maps.path_calls);
	ledger->losses_map = bpf_map__fd(ledger->count->maps.losses);
	return 0;
}

static int load_nest(struct ledger_programs *ledger)
{
	ledger->nest = nest_bpf__open();
	if (!ledger->nest)
		return -1;
	probe_programs_enable(ledger->nest->obj, "on_enter");
	probe_programs_enable(ledger->nest->obj, "on_leave");
	if (nest_bpf__load(ledger->nest))
		return -1;
	probe_programs_set(&ledger->programs, PROBE_ENTER, ledger->nest->obj, "on_enter");
	probe_programs_set(&ledger->programs, PROBE_LEAVE, ledger->nest->obj, "on_leave");
	ledger->calls.map = bpf_map__fd(ledger->nest->maps.path_calls);
	ledger->losses_map = bpf_map__fd(ledger->nest->maps.losses);
	return 0;
}

static int load(struct ledger_programs *ledger, bool every_event, struct error *error)
{
	int cpus;

	machine_quieten_libbpf();
	cpus = libbpf_num_possible_cpus();
	if (cpus <= 0)
		return error_set(error, "cannot count the CPUs; mount /sys");
	ledger->cpus = (size_t)cpus;
	ledger->calls.key_bytes = sizeof(uint64_t);
	ledger->calls.value_bytes = ledger->cpus * sizeof(uint64_t);
	ledger->losses = calloc(ledger->cpus, sizeof(*ledger->losses));
	if (!ledger->losses)
		return error_no_memory(error);
	if (every_event ? load_nest(ledger) : load_count(ledger))
		return error_set(error,
				 "the kernel refused the BPF programs (%s); " MACHINE_BPF_REMEDY,
				 strerror(errno));
	return 0;
}

struct ledger_programs *ledger_programs_new(bool every_event, struct error *error)
{
	struct ledger_programs *ledger = calloc(1, sizeof(*ledger));

	if (!ledger)
		(void)error_no_memory(error);
	else if (load(ledger, every_event, error) == 0)
		return ledger;
	ledger_programs_free(ledger);
	return NULL;
}

void ledger_programs_free(struct ledger_programs *ledger)
{
	if (!ledger)
		return;
	count_bpf__destroy(ledger->count);
	nest_bpf__destroy(ledger->nest);
	map_listing_release(&ledger->calls);
	free(ledger->losses);
	free(ledger->counts);
	free(ledger);
}

struct probe_programs ledger_programs_for_probes(const struct ledger_programs *ledger)
{
	return ledger->programs;
}

static uint64_t sum_over_cpus(const struct ledger_programs *ledger, const uint64_t *values)
{
	uint64_t sum = 0;

	for (size_t cpu = 0; cpu < ledger->cpus; cpu++)
		sum += values[cpu];
	return sum;
}

static int read_calls(struct ledger_programs *ledger, struct ledger_reading *reading,
		      struct error *error)
{
	struct map_listing *listing = &ledger->calls;

	if (map_listing_read(listing, error) ||
	    array_reserve(ledger->counts, ledger->count_capacity, listing->count, error))
		return -1;
	for (size_t index = 0; index < listing->count; index++) {
		uint64_t calls =
			sum_over_cpus(ledger, (uint64_t *)listing->values + index * ledger->cpus);

		ledger->counts[index] =
			(struct kernel_count){ ((uint64_t *)listing->keys)[index], calls };
		reading->all_calls += calls;
	}
	reading->counts = ledger->counts;
	reading->count = listing->count;
	return 0;
}

int ledger_programs_read(struct ledger_programs *ledger, struct ledger_reading *reading,
			 struct error *error)
{
	*reading = (struct ledger_reading){ 0 };
	for (uint32_t cause = 0; cause < KERNEL_LOSS_KINDS; cause++) {
		if (bpf_map_lookup_elem(ledger->losses_map, &cause, ledger->losses))
			return error_from_errno(error, "read the BPF map of losses");
		reading->losses[cause] = sum_over_cpus(ledger, ledger->losses);
	}
	return read_calls(ledger, reading, error);
}
