/* SPDX-License-Identifier: MIT */
#include "collect/watcher.h"

#include "base/array.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "faults.skel.h"
#include "sched.skel.h"

#define BATCH_ENTRIES 1024
#define HOST_PID_NAMESPACE_INODE 0xeffffffcU
#define REMEDY "leave the option out (SPANBPF_DEBUG=1 shows libbpf's log)"

/* One map, copied. */
struct listing {
	int map; /* negative if this watcher has none */
	size_t key_bytes, value_bytes;
	char *keys, *values;
	size_t count, key_capacity, value_capacity;
};

struct watcher {
	struct sched_bpf *sched;
	struct faults_bpf *faults;
	void **links; /* struct bpf_link */
	size_t link_count, link_capacity;
	struct charge_globals *globals;
	int processes;
	uint16_t filter_users[CHARGE_FILTER_BYTES];
	struct listing places, absences;
	struct watcher_reading reading;
	uint64_t lost_events;
};

static int load_sched(struct watcher *watcher, struct error *error)
{
	watcher->sched = sched_bpf__open_and_load();
	if (!watcher->sched || sched_bpf__attach(watcher->sched) != 0)
		return error_set(
			error,
			"--sched needs the tracepoints sched_switch and sched_wakeup, which this kernel refused (%s); " REMEDY,
			strerror(errno));
	watcher->globals = &watcher->sched->bss->globals;
	watcher->processes = bpf_map__fd(watcher->sched->maps.processes);
	watcher->places.map = bpf_map__fd(watcher->sched->maps.places);
	watcher->absences.map = bpf_map__fd(watcher->sched->maps.absences);
	return 0;
}

/* A period of 1 runs the program at every event. */
static int attach_on_each_cpu(struct watcher *watcher, const struct bpf_program *program,
			      uint64_t event, struct error *error)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = event,
					      .sample_period = 1 };

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		struct bpf_link *link;
		int descriptor;

		if (array_reserve(watcher->links, watcher->link_capacity, watcher->link_count + 1,
				  error))
			return -1;
		descriptor = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1,
					  PERF_FLAG_FD_CLOEXEC);
		if (descriptor < 0 && errno == ENODEV) /* the CPU is offline */
			continue;
		link = descriptor < 0 ? NULL : bpf_program__attach_perf_event(program, descriptor);
		if (!link) {
			error_format(
				error,
				"--faults needs perf's software events for page faults, which this kernel refused (%s); " REMEDY,
				strerror(errno));
			if (descriptor >= 0)
				close(descriptor);
			return -1;
		}
		watcher->links[watcher->link_count++] = link;
	}
	return 0;
}

static int load_faults(struct watcher *watcher, struct error *error)
{
	watcher->faults = faults_bpf__open_and_load();
	if (!watcher->faults)
		return error_set(error,
				 "the kernel refused the BPF programs of --faults (%s); " REMEDY,
				 strerror(errno));
	watcher->globals = &watcher->faults->bss->globals;
	watcher->processes = bpf_map__fd(watcher->faults->maps.processes);
	watcher->places.map = bpf_map__fd(watcher->faults->maps.places);
	if (attach_on_each_cpu(watcher, watcher->faults->progs.on_minor_fault,
			       PERF_COUNT_SW_PAGE_FAULTS_MIN, error))
		return -1;
	return attach_on_each_cpu(watcher, watcher->faults->progs.on_major_fault,
				  PERF_COUNT_SW_PAGE_FAULTS_MAJ, error);
}

struct watcher *watcher_new(enum watcher_kind kind, struct error *error)
{
	struct watcher *watcher;
	struct stat namespace;

	/* The programs see the host's PIDs. */
	if (stat("/proc/self/ns/pid", &namespace) == 0 &&
	    namespace.st_ino != HOST_PID_NAMESPACE_INODE) {
		error_format(
			error,
			"--sched and --faults cannot work inside a PID namespace; run spanbpf on the host, or share the host's PIDs");
		return NULL;
	}
	watcher = calloc(1, sizeof(*watcher));
	if (!watcher) {
		(void)error_no_memory(error);
		return NULL;
	}
	watcher->places = (struct listing){ .map = -1,
					    .key_bytes = sizeof(struct place),
					    .value_bytes = sizeof(struct charges) };
	watcher->absences = (struct listing){ .map = -1,
					      .key_bytes = sizeof(uint32_t),
					      .value_bytes = sizeof(struct absence) };
	if ((kind == WATCHER_SCHED ? load_sched : load_faults)(watcher, error) == 0)
		return watcher;
	watcher_free(watcher);
	return NULL;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	while (watcher->link_count)
		bpf_link__destroy(watcher->links[--watcher->link_count]);
	sched_bpf__destroy(watcher->sched);
	faults_bpf__destroy(watcher->faults);
	free(watcher->links);
	free(watcher->places.keys);
	free(watcher->places.values);
	free(watcher->absences.keys);
	free(watcher->absences.values);
	free(watcher);
}

int watcher_add_process(struct watcher *watcher, pid_t pid, uint64_t top_offset,
			struct error *error)
{
	size_t slot = (size_t)pid % CHARGE_FILTER_BYTES;

	if (bpf_map_update_elem(watcher->processes, &pid, &top_offset, BPF_NOEXIST))
		return error_from_errno(error, "watch process %d", pid);
	watcher->filter_users[slot]++;
	watcher->globals->filter[slot] = 1;
	return 0;
}

static int list(struct listing *listing, struct error *error)
{
	uint64_t position = 0;
	int status = listing->map < 0;

	listing->count = 0;
	for (bool first = true; status == 0; first = false) {
		uint32_t count = BATCH_ENTRIES;

		if (array_reserve(listing->keys, listing->key_capacity,
				  (listing->count + count) * listing->key_bytes, error) ||
		    array_reserve(listing->values, listing->value_capacity,
				  (listing->count + count) * listing->value_bytes, error))
			return -1;
		status = bpf_map_lookup_batch(
			listing->map, first ? NULL : &position, &position,
			listing->keys + listing->count * listing->key_bytes,
			listing->values + listing->count * listing->value_bytes, &count, NULL);
		if (status && errno != ENOENT)
			return error_from_errno(error, "read a BPF map");
		listing->count += count;
	}
	return 0;
}

/* Absences first: one that ends in between is then in the totals, which say so. */
const struct watcher_reading *watcher_read(struct watcher *watcher, struct error *error)
{
	/* Relaxed: a plain counter. */
	uint64_t lost_events = __atomic_load_n(&watcher->globals->lost_events, __ATOMIC_RELAXED);

	if (list(&watcher->absences, error) || list(&watcher->places, error))
		return NULL;
	watcher->reading = (struct watcher_reading){
		.places = (void *)watcher->places.keys,
		.charges = (void *)watcher->places.values,
		.place_count = watcher->places.count,
		.absences = (void *)watcher->absences.values,
		.absence_count = watcher->absences.count,
		.lost_events = lost_events - watcher->lost_events,
	};
	watcher->lost_events = lost_events;
	return &watcher->reading;
}

/* By the last reading, which the caller has made since the process ended. */
void watcher_drop_process(struct watcher *watcher, pid_t pid)
{
	const struct watcher_reading *reading = &watcher->reading;
	size_t slot = (size_t)pid % CHARGE_FILTER_BYTES;

	if (bpf_map_delete_elem(watcher->processes, &pid) != 0)
		return;
	watcher->globals->filter[slot] = --watcher->filter_users[slot] != 0;
	for (size_t index = 0; index < reading->place_count; index++)
		if (reading->places[index].pid == (uint64_t)pid)
			bpf_map_delete_elem(watcher->places.map, &reading->places[index]);
	for (size_t index = 0; index < reading->absence_count; index++)
		if (reading->absences[index].place.pid == (uint64_t)pid)
			bpf_map_delete_elem(watcher->absences.map,
					    watcher->absences.keys + index * sizeof(uint32_t));
}

void watcher_add_absence(struct watcher *watcher, pid_t tid, const struct absence *absence)
{
	bpf_map_update_elem(watcher->absences.map, &tid, absence, BPF_NOEXIST);
}

void watcher_drop_absence(struct watcher *watcher, pid_t tid, const struct absence *absence)
{
	struct absence now;

	if (bpf_map_lookup_elem(watcher->absences.map, &tid, &now) == 0 &&
	    now.since_nanos == absence->since_nanos)
		bpf_map_delete_elem(watcher->absences.map, &tid);
}
