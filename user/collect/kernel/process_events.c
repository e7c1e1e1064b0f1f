/* SPDX-License-Identifier: MIT */
#include "collect/kernel/process_events.h"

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

struct process_events {
	struct process_events_bpf *skeleton;
	struct ring_buffer *ring;
	struct map_listing records;
	process_event_visitor *visit;
	void *context;
	unsigned int visits;
};

static int pass_on(void *context, void *event, size_t bytes)
{
	struct process_events *events = context;

	(void)bytes;
	events->visit(event, events->context);
	return ++events->visits < VISITS_MAX ? 0 : -EAGAIN;
}

static int start(struct process_events *events, struct error *error)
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
	events->ring = ring_buffer__new(process_events_descriptor(events), pass_on, events, NULL);
	return events->ring ? 0 : error_from_errno(error, "map the BPF ring buffer");
}

struct process_events *process_events_new(process_event_visitor *visit, void *context,
					  struct error *error)
{
	struct process_events *events = calloc(1, sizeof(*events));

	if (!events) {
		(void)error_no_memory(error);
		return NULL;
	}
	*events = (struct process_events){ .visit = visit, .context = context };
	if (start(events, error) == 0)
		return events;
	process_events_free(events);
	return NULL;
}

void process_events_free(struct process_events *events)
{
	if (!events)
		return;
	map_listing_release(&events->records);
	ring_buffer__free(events->ring);
	process_events_bpf__destroy(events->skeleton);
	free(events);
}

int process_events_descriptor(const struct process_events *events)
{
	return bpf_map__fd(events->skeleton->maps.process_ring);
}

void process_events_visit(struct process_events *events)
{
	events->visits = 0;
	ring_buffer__consume(events->ring);
}

uint64_t process_events_take_lost(struct process_events *events, uint32_t set_id)
{
	/* Relaxed: a plain counter. */
	return __atomic_exchange_n(
		&events->skeleton->bss->lost_programs[set_id % PROCESS_LOSS_COUNTERS], 0,
		__ATOMIC_RELAXED);
}

struct process_record process_events_record_of(const struct process_events *events, pid_t pid)
{
	struct process_record record = { 0 };

	bpf_map_lookup_elem(events->records.map, &pid, &record);
	return record;
}

void process_events_follow(struct process_events *events, pid_t pid, uint32_t set_id)
{
	struct process_record record = process_events_record_of(events, pid);

	if (record.set_id != set_id)
		record = (struct process_record){ .set_id = set_id };
	record.is_kept = true;
	bpf_map_update_elem(events->records.map, &pid, &record, BPF_ANY);
}

void process_events_cover(struct process_events *events, pid_t pid, uint32_t cover, bool is_kept)
{
	struct process_record record = process_events_record_of(events, pid);

	record.cover = cover;
	record.is_kept = is_kept;
	bpf_map_update_elem(events->records.map, &pid, &record, BPF_EXIST);
}

int process_events_list(struct process_events *events, struct process_records *list,
			struct error *error)
{
	int result = map_listing_read(&events->records, error);

	*list = (struct process_records){ events->records.keys, events->records.values,
					  events->records.count };
	return result;
}

struct process_record process_events_unfollow(struct process_events *events, pid_t pid)
{
	struct process_record record = process_events_record_of(events, pid);

	bpf_map_delete_elem(events->records.map, &pid);
	return record;
}
