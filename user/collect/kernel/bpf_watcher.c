/* SPDX-License-Identifier: MIT */
#include "collect/kernel/bpf_watcher.h"

#include "base/array.h"
#include "collect/kernel/map_listing.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "watch.skel.h"

struct bpf_watcher {
	struct watcher base;
	struct watch_programs programs;
	struct watch_globals *globals;
	struct map_listing processes, charges, syscalls, threads;
	struct watcher_reading reading;
	uint64_t lost_events, lost_slow_calls;
	struct ring_buffer *ring;
	struct event_queue rescued;
	size_t words_max; /* of the queue that is being filled */
	bool is_rescuing;
	bool has_seeds; /* stacks have been added, and are not complete yet */
};

#define OWN(watcher) ((struct bpf_watcher *)(watcher))

static int keep_event(void *context, void *event, size_t bytes)
{
	struct bpf_watcher *watcher = context;
	struct event_queue *queue =
		watcher->is_rescuing ? &watcher->rescued : &watcher->base.events;
	struct error ignored;
	void *room = event_queue_add(queue, bytes, &ignored);

	if (!room)
		return -ENOMEM;
	memcpy(room, event, bytes);
	/* Stops at a bound, because events can arrive as fast as they are read. */
	return queue->count > watcher->words_max ? -EAGAIN : 0;
}

static struct map_listing listing_of(const struct bpf_map *map)
{
	return (struct map_listing){ .map = bpf_map__fd(map),
				     .key_bytes = bpf_map__key_size(map),
				     .value_bytes = bpf_map__value_size(map) };
}

static int set_up(struct bpf_watcher *watcher, const struct watcher_request *request,
		  struct warnings *warnings, struct error *error)
{
	struct watch_bpf *skeleton;

	watcher->programs.sample_nanos = request->sample_nanos;
	watcher->programs.kernel_stacks = request->kernel_stacks;
	watcher->programs.engine = request->engine;
	if (watch_programs_start(&watcher->programs,
				 request->watches | (request->engine ? WATCH_ENGINE : 0), warnings,
				 error))
		return -1;
	skeleton = watcher->programs.skeleton;
	watcher->base.watches = watcher->programs.watches;
	watcher->base.metrics = watcher->programs.metrics;
	watcher->base.descriptor = bpf_map__fd(skeleton->maps.ring);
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

static void free_watcher(struct watcher *base)
{
	struct bpf_watcher *watcher = OWN(base);

	ring_buffer__free(watcher->ring);
	watch_programs_release(&watcher->programs);
	map_listing_release(&watcher->processes);
	map_listing_release(&watcher->charges);
	map_listing_release(&watcher->syscalls);
	map_listing_release(&watcher->threads);
	free(base->events.words);
	free(watcher->rescued.words);
	free(watcher);
}

struct bpf_program *watcher_program(const struct watcher *watcher, const char *name)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(OWN(watcher)->programs.skeleton->obj, name);

	return bpf_program__autoload(program) ? program : NULL;
}

void watcher_set_probe(const struct watcher *watcher, struct probe_programs *programs,
		       enum probe probe, const char *name)
{
	probe_programs_set(programs, probe, OWN(watcher)->programs.skeleton->obj, name);
}

int watcher_map(const struct watcher *watcher, const char *name)
{
	return bpf_object__find_map_fd_by_name(OWN(watcher)->programs.skeleton->obj, name);
}

struct watch_globals *watcher_globals(const struct watcher *watcher)
{
	return OWN(watcher)->globals;
}

static int add_process(struct watcher *base, pid_t pid, const struct watched_process *process,
		       struct error *error)
{
	struct bpf_watcher *watcher = OWN(base);
	size_t slot = (size_t)pid % CHARGE_FILTER_SIZE;

	if (bpf_map_update_elem(watcher->processes.map, &pid, process, BPF_EXIST) == 0)
		return 0;
	if (bpf_map_update_elem(watcher->processes.map, &pid, process, BPF_NOEXIST))
		return error_from_errno(error, "watch process %d", pid);
	/* Relaxed: a plain counter, which BPF changes too. */
	__atomic_add_fetch(&watcher->globals->filter[slot], 1, __ATOMIC_RELAXED);
	return 0;
}

static bool has_heir(const struct watcher *base, pid_t pid)
{
	const struct bpf_watcher *watcher = OWN(base);
	struct watched_process process;

	return bpf_map_lookup_elem(watcher->processes.map, &pid, &process) == 0 &&
	       process.owner != (uint32_t)pid;
}

static int list_processes(struct watcher *base, struct watched_processes *list, struct error *error)
{
	struct bpf_watcher *watcher = OWN(base);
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
static const struct watcher_reading *read_maps(struct watcher *base, struct error *error)
{
	struct bpf_watcher *watcher = OWN(base);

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
static void drop_process(struct watcher *base, pid_t pid)
{
	struct bpf_watcher *watcher = OWN(base);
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

static void add_thread(struct watcher *base, pid_t tid, const struct watched_thread *thread)
{
	struct bpf_watcher *watcher = OWN(base);

	bpf_map_update_elem(watcher->threads.map, &tid, thread, BPF_NOEXIST);
}

static void drop_thread(struct watcher *base, pid_t tid, const struct watched_thread *thread)
{
	struct bpf_watcher *watcher = OWN(base);
	struct watched_thread now;

	if (bpf_map_lookup_elem(watcher->threads.map, &tid, &now) == 0 &&
	    memcmp(&now, thread, sizeof(now)) == 0)
		bpf_map_delete_elem(watcher->threads.map, &tid);
}

static void add_blocked_stack(struct watcher *watcher, const struct stack_event *copy)
{
	bpf_map_update_elem(watcher_map(watcher, "blocked_stacks"), &copy->event.tid, copy,
			    BPF_NOEXIST);
	OWN(watcher)->has_seeds = true;
}

/* Reading the iterator runs its program, which writes nothing. If that fails, some stacks are cut.
 */
static void complete_blocked_stacks(struct watcher *base)
{
	struct bpf_watcher *watcher = OWN(base);
	int iterator = watcher->has_seeds && watcher->programs.task_link
			       ? bpf_iter_create(bpf_link__fd(watcher->programs.task_link))
			       : -1;
	char nothing;

	watcher->has_seeds = false;
	if (iterator < 0)
		return;
	while (read(iterator, &nothing, 1) < 0 && errno == EAGAIN)
		;
	close(iterator);
}

/* BPF keeps the stack of a blocked thread in a map until the thread wakes. */
static bool find_blocked_stack(const struct watcher *watcher, uint32_t tid,
			       struct stack_event *copy)
{
	return bpf_map_lookup_elem(watcher_map(watcher, "blocked_stacks"), &tid, copy) == 0;
}

static void rescue(void *context)
{
	struct bpf_watcher *watcher = context;

	watcher->is_rescuing = true;
	watcher->words_max = RESCUED_BYTES_MAX / sizeof(uint64_t);
	if (watcher->rescued.count < watcher->words_max)
		ring_buffer__consume(watcher->ring);
	watcher->is_rescuing = false;
}

/* If no event waits, the rescued ones become the queue, and are not copied. */
static int take_rescued(struct bpf_watcher *watcher, struct error *error)
{
	struct event_queue *events = &watcher->base.events, spent = *events;
	const struct event *event;
	size_t bytes;

	if (watcher->rescued.count && events->taken == events->count) {
		*events = watcher->rescued;
		watcher->rescued = spent;
	}
	while ((event = event_queue_next(&watcher->rescued, &bytes))) {
		void *room = event_queue_add(events, bytes, error);

		if (!room)
			return -1;
		memcpy(room, event, bytes);
	}
	free(watcher->rescued.words);
	watcher->rescued = (struct event_queue){ 0 };
	return 0;
}

static int drain(struct watcher *base, struct error *error)
{
	struct bpf_watcher *watcher = OWN(base);

	watcher->words_max = watcher->rescued.count + 2UL * EVENT_RING_BYTES / sizeof(uint64_t);
	if (take_rescued(watcher, error))
		return -1;
	return ring_buffer__consume(watcher->ring) == -ENOMEM ? error_no_memory(error) : 0;
}

static const struct watcher_type bpf_watcher_type = {
	.free = free_watcher,
	.add_process = add_process,
	.has_heir = has_heir,
	.list_processes = list_processes,
	.drop_process = drop_process,
	.add_thread = add_thread,
	.drop_thread = drop_thread,
	.add_blocked_stack = add_blocked_stack,
	.complete_blocked_stacks = complete_blocked_stacks,
	.find_blocked_stack = find_blocked_stack,
	.drain = drain,
	.rescue = rescue,
	.read = read_maps,
};

struct watcher *bpf_watcher_new(const struct watcher_request *request, struct warnings *warnings,
				struct error *error)
{
	struct bpf_watcher *watcher = calloc(1, sizeof(*watcher));

	if (!watcher) {
		(void)error_no_memory(error);
		return NULL;
	}
	watcher->base.type = &bpf_watcher_type;
	watcher->base.sample_nanos = request->sample_nanos;
	if (set_up(watcher, request, warnings, error) == 0)
		return &watcher->base;
	free_watcher(&watcher->base);
	return NULL;
}
