/* SPDX-License-Identifier: MIT */
#include "collect/kernel/watcher.h"

#include "base/array.h"
#include "collect/kernel/map_listing.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "watch.skel.h"

#define HOST_PID_NAMESPACE_INODE 0xeffffffcU

struct watcher {
	struct watch_programs programs;
	struct watch_globals *globals;
	struct map_listing processes, charges, syscalls, threads;
	struct watcher_reading reading;
	uint64_t lost_events, lost_slow_calls;
	struct ring_buffer *ring;
	uint64_t *waiting; /* each event follows its length in words */
	size_t waiting_words, waiting_capacity, taken_words;
};

static int keep_event(void *context, void *event, size_t bytes)
{
	struct watcher *watcher = context;
	size_t words = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	struct error ignored;

	if (array_reserve(watcher->waiting, watcher->waiting_capacity,
			  watcher->waiting_words + 1 + words, &ignored))
		return -ENOMEM;
	watcher->waiting[watcher->waiting_words] = words;
	memcpy(&watcher->waiting[watcher->waiting_words + 1], event, bytes);
	watcher->waiting_words += 1 + words;
	/* Stops at a bound, because events can arrive as fast as they are read. */
	return watcher->waiting_words * sizeof(uint64_t) > 2UL * EVENT_RING_BYTES ? -EAGAIN : 0;
}

static struct map_listing listing_of(const struct bpf_map *map)
{
	return (struct map_listing){ .map = bpf_map__fd(map),
				     .key_bytes = bpf_map__key_size(map),
				     .value_bytes = bpf_map__value_size(map) };
}

static int set_up(struct watcher *watcher, const struct watcher_request *request,
		  struct warnings *warnings, struct error *error)
{
	struct watch_bpf *skeleton;
	struct stat namespace;

	/* The programs see the host's PIDs. */
	if (stat("/proc/self/ns/pid", &namespace) == 0 &&
	    namespace.st_ino != HOST_PID_NAMESPACE_INODE)
		return error_set(
			error,
			"options such as --sched, --func and --stacks cannot work inside a PID namespace; run spanbpf on the host, or share the host's PIDs");
	watcher->programs.sample_nanos = request->sample_nanos;
	watcher->programs.engine = request->engine;
	if (watch_programs_start(&watcher->programs,
				 request->watches | (request->engine ? WATCH_ENGINE : 0), warnings,
				 error))
		return -1;
	skeleton = watcher->programs.skeleton;
	watcher->globals = &skeleton->bss->globals;
	watcher->globals->syscalls_are_leaves =
		request->syscalls_are_leaves && (watcher->programs.watches & WATCH_SYSCALLS);
	watcher->globals->syscalls_are_events = (watcher->programs.watches & WATCH_SLOW) != 0;
	watcher->processes = listing_of(skeleton->maps.processes);
	watcher->charges = listing_of(skeleton->maps.charge_totals);
	watcher->syscalls = listing_of(skeleton->maps.syscalls);
	watcher->threads = listing_of(skeleton->maps.threads);
	watcher->ring =
		ring_buffer__new(bpf_map__fd(skeleton->maps.ring), keep_event, watcher, NULL);
	return watcher->ring ? 0 : error_from_errno(error, "map the BPF ring buffer");
}

struct watcher *watcher_new(const struct watcher_request *request, struct warnings *warnings,
			    struct error *error)
{
	struct watcher *watcher = calloc(1, sizeof(*watcher));

	if (!watcher)
		(void)error_no_memory(error);
	else if (set_up(watcher, request, warnings, error) == 0)
		return watcher;
	watcher_free(watcher);
	return NULL;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	ring_buffer__free(watcher->ring);
	watch_programs_release(&watcher->programs);
	map_listing_release(&watcher->processes);
	map_listing_release(&watcher->charges);
	map_listing_release(&watcher->syscalls);
	map_listing_release(&watcher->threads);
	free(watcher->waiting);
	free(watcher);
}

const struct watch_programs *watcher_programs(const struct watcher *watcher)
{
	return &watcher->programs;
}

struct bpf_program *watcher_program(const struct watcher *watcher, const char *name)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(watcher->programs.skeleton->obj, name);

	return bpf_program__autoload(program) ? program : NULL;
}

void watcher_set_probe(const struct watcher *watcher, struct probe_programs *programs,
		       enum probe probe, const char *name)
{
	probe_programs_set(programs, probe, watcher->programs.skeleton->obj, name);
}

int watcher_map(const struct watcher *watcher, const char *name)
{
	return bpf_object__find_map_fd_by_name(watcher->programs.skeleton->obj, name);
}

struct watch_globals *watcher_globals(const struct watcher *watcher)
{
	return watcher->globals;
}

int watcher_add_process(struct watcher *watcher, pid_t pid, const struct watched_process *process,
			struct error *error)
{
	size_t slot = (size_t)pid % CHARGE_FILTER_SIZE;

	if (bpf_map_update_elem(watcher->processes.map, &pid, process, BPF_EXIST) == 0)
		return 0;
	if (bpf_map_update_elem(watcher->processes.map, &pid, process, BPF_NOEXIST))
		return error_from_errno(error, "watch process %d", pid);
	/* Relaxed: a plain counter, which BPF changes too. */
	__atomic_add_fetch(&watcher->globals->filter[slot], 1, __ATOMIC_RELAXED);
	return 0;
}

bool watcher_has_heir(const struct watcher *watcher, pid_t pid)
{
	struct watched_process process;

	return bpf_map_lookup_elem(watcher->processes.map, &pid, &process) == 0 &&
	       process.owner != (uint32_t)pid;
}

int watcher_list_processes(struct watcher *watcher, struct watched_processes *list,
			   struct error *error)
{
	int result = map_listing_read(&watcher->processes, error);

	*list = (struct watched_processes){ watcher->processes.keys, watcher->processes.values,
					    watcher->processes.count };
	return result;
}

static uint64_t take_delta(uint64_t *last, const uint64_t *counter)
{
	/* Relaxed: a plain counter. */
	uint64_t delta = __atomic_load_n(counter, __ATOMIC_RELAXED) - *last;

	*last += delta;
	return delta;
}

/*
 * An absence is a time that a thread spends off its CPU. The threads are read first, so an absence
 * that ends during the reading is in the totals, which record that it is. Absences are read after
 * system calls, so that a blocked call never has less blocked time than it should.
 */
const struct watcher_reading *watcher_read(struct watcher *watcher, struct error *error)
{
	if (map_listing_read(&watcher->threads, error) ||
	    (watcher->globals->syscalls_are_leaves &&
	     map_listing_read(&watcher->syscalls, error)) ||
	    map_listing_read(&watcher->charges, error))
		return NULL;
	watcher->reading = (struct watcher_reading){
		.keys = watcher->charges.keys,
		.charges = watcher->charges.values,
		.charge_count = watcher->charges.count,
		.syscall_keys = watcher->syscalls.keys,
		.syscalls = watcher->syscalls.values,
		.syscall_count = watcher->syscalls.count,
		.threads = watcher->threads.values,
		.tids = watcher->threads.keys,
		.thread_count = watcher->threads.count,
		.lost_events = take_delta(&watcher->lost_events, &watcher->globals->lost_events),
		.lost_slow_calls =
			take_delta(&watcher->lost_slow_calls, &watcher->globals->lost_slow_calls),
	};
	return &watcher->reading;
}

static void drop_charges(const struct map_listing *listing, pid_t pid)
{
	const struct charge_key *keys = listing->keys;

	for (size_t index = 0; index < listing->count; index++)
		if (keys[index].pid == (uint32_t)pid)
			bpf_map_delete_elem(listing->map, &keys[index]);
}

/* Uses the last reading, which the caller must have made after the process ended. */
void watcher_drop_process(struct watcher *watcher, pid_t pid)
{
	size_t slot = (size_t)pid % CHARGE_FILTER_SIZE;

	if (bpf_map_delete_elem(watcher->processes.map, &pid) != 0)
		return;
	__atomic_sub_fetch(&watcher->globals->filter[slot], 1, __ATOMIC_RELAXED);
	drop_charges(&watcher->charges, pid);
	drop_charges(&watcher->syscalls, pid);
	for (size_t index = 0; index < watcher->reading.thread_count; index++)
		if (watcher->reading.threads[index].key.pid == (uint32_t)pid)
			bpf_map_delete_elem(watcher->threads.map,
					    (uint32_t *)watcher->threads.keys + index);
}

void watcher_add_thread(struct watcher *watcher, pid_t tid, const struct watched_thread *thread)
{
	bpf_map_update_elem(watcher->threads.map, &tid, thread, BPF_NOEXIST);
}

void watcher_drop_thread(struct watcher *watcher, pid_t tid, const struct watched_thread *thread)
{
	struct watched_thread now;

	if (bpf_map_lookup_elem(watcher->threads.map, &tid, &now) == 0 &&
	    memcmp(&now, thread, sizeof(now)) == 0)
		bpf_map_delete_elem(watcher->threads.map, &tid);
}

int watcher_descriptor(const struct watcher *watcher)
{
	return bpf_map__fd(watcher->programs.skeleton->maps.ring);
}

int watcher_drain(struct watcher *watcher, struct error *error)
{
	if (watcher->taken_words == watcher->waiting_words)
		watcher->taken_words = watcher->waiting_words = 0;
	return ring_buffer__consume(watcher->ring) == -ENOMEM ? error_no_memory(error) : 0;
}

const struct event *watcher_next_event(struct watcher *watcher)
{
	const uint64_t *next;

	if (watcher->taken_words == watcher->waiting_words)
		return NULL;
	next = &watcher->waiting[watcher->taken_words];
	watcher->taken_words += 1 + next[0];
	return (const struct event *)(next + 1);
}
