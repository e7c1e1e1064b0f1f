/* SPDX-License-Identifier: MIT */
#include "collect/kernel/bpf_process_events.h"

#include "collect/kernel/machine.h"
#include "collect/kernel/map_listing.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "process_events.skel.h"

/* Bounds one visit, because events can arrive as fast as they are read. */
#define VISITS_MAX 8192

struct bpf_process_events {
	struct process_events base;
	struct process_events_bpf *skeleton;
	struct ring_buffer *ring;
	struct map_listing records;
	unsigned int visits;
};

static int pass_on(void *context, void *event, size_t bytes)
{
	struct bpf_process_events *events = context;

	(void)bytes;
	events->base.visitor(event, events->base.context);
	return ++events->visits < VISITS_MAX ? 0 : -EAGAIN;
}

static int start(struct bpf_process_events *events, struct error *error)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) != 0)
		return error_from_errno(error, "find spanbpf's PID namespace in /proc");
	machine_quieten_libbpf();
	events->skeleton = process_events_bpf__open();
	if (events->skeleton)
		events->skeleton->rodata->pid_namespace = (uint32_t) namespace.st_ino;
	if (!events->skeleton || process_events_bpf__load(events->skeleton) ||
	    process_events_bpf__attach(events->skeleton))
		return error_set(
			error,
			"the kernel refused the BPF programs that follow processes, which the agent and attach --follow-forks need: %s",
			machine_explain_refusal(errno, &(struct error){ 0 }));
	events->records =
		(struct map_listing){ .map = bpf_map__fd(events->skeleton->maps.process_records),
				      .key_bytes = sizeof(pid_t),
				      .value_bytes = sizeof(struct process_record) };
	events->base.descriptor = bpf_map__fd(events->skeleton->maps.process_ring);
	events->ring = ring_buffer__new(events->base.descriptor, pass_on, events, NULL);
	return events->ring ? 0 : error_from_errno(error, "map the BPF ring buffer");
}

#define OWN(events) ((struct bpf_process_events *)(events))

static void free_events(struct process_events *events)
{
	map_listing_release(&OWN(events)->records);
	ring_buffer__free(OWN(events)->ring);
	process_events_bpf__destroy(OWN(events)->skeleton);
	free(events);
}

static void visit(struct process_events *events)
{
	OWN(events)->visits = 0;
	ring_buffer__consume(OWN(events)->ring);
}

static uint64_t take_lost(struct process_events *events, uint32_t set_id)
{
	/* Relaxed: a plain counter. */
	return __atomic_exchange_n(
		&OWN(events)->skeleton->bss->lost_programs[set_id % PROCESS_LOSS_COUNTERS], 0,
		__ATOMIC_RELAXED);
}

static struct process_record get(const struct process_events *events, pid_t pid)
{
	struct process_record record = { 0 };

	bpf_map_lookup_elem(OWN(events)->records.map, &pid, &record);
	return record;
}

static void set(struct process_events *events, pid_t pid, const struct process_record *record,
		bool may_add)
{
	if (record)
		bpf_map_update_elem(OWN(events)->records.map, &pid, record,
				    may_add ? BPF_ANY : BPF_EXIST);
	else
		bpf_map_delete_elem(OWN(events)->records.map, &pid);
}

static int list_records(struct process_events *events, struct process_records *list,
			struct error *error)
{
	struct map_listing *records = &OWN(events)->records;
	int result = map_listing_read(records, error);

	*list = (struct process_records){ records->keys, records->values, records->count };
	return result;
}

static const struct process_events_type bpf_type = {
	.records_endings = true,
	.free = free_events,
	.visit = visit,
	.take_lost = take_lost,
	.get = get,
	.set = set,
	.list = list_records,
};

struct process_events *bpf_process_events_new(process_event_visitor *visitor, void *context,
					      struct error *error)
{
	struct bpf_process_events *events = calloc(1, sizeof(*events));

	if (!events) {
		(void)error_no_memory(error);
		return NULL;
	}
	events->base = (struct process_events){ &bpf_type, -1, visitor, context };
	if (start(events, error) == 0)
		return &events->base;
	free_events(&events->base);
	return NULL;
}
