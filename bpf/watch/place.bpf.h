/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Finds the running thread's place, and charges it. Weak, so that the files share one of each. */
#ifndef PLACE_BPF_H
#define PLACE_BPF_H

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
#include <spanbpf/charges.h>

__weak struct watch_globals globals;

__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CHARGE_PROCESSES_MAX);
	__type(key, uint32_t);
	__type(value, struct watched_process);
} processes SEC(".maps");

/* By thread id. The loader reads it too, for absences and system calls that have not ended. */
__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHARGE_THREADS_MAX);
	__type(key, uint32_t);
	__type(value, struct watched_thread);
} threads SEC(".maps");

__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHARGE_PLACES_MAX);
	__type(key, struct place);
	__type(value, struct charges);
} places SEC(".maps");

static __always_inline int may_be_watched(uint32_t pid)
{
	return globals.filter[pid % CHARGE_FILTER_BYTES];
}

static __always_inline struct watched_process *process_of(const struct task_struct *task)
{
	uint32_t pid = task->tgid;

	return bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline struct watched_thread *thread_of(const struct task_struct *task)
{
	uint32_t tid = task->pid;

	return bpf_map_lookup_elem(&threads, &tid);
}

static __always_inline void lose_event(void)
{
	__sync_fetch_and_add(&globals.lost_events, 1);
}

/* `blank` is what a new entry holds. */
static __always_inline void *find_or_add(void *map, const void *key, const void *blank)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, blank, BPF_NOEXIST);
	value = bpf_map_lookup_elem(map, key);
	if (!value)
		lose_event();
	return value;
}

/* NULL if its process is not watched, or if it is exiting and its entry would never be removed. */
static __always_inline struct watched_thread *watch_thread(const struct task_struct *task)
{
	struct watched_thread *thread = thread_of(task), blank = { .place.pid = task->tgid };
	struct watched_process *process =
		thread || (task->flags & PF_EXITING) ? 0 : process_of(task);
	uint32_t tid = task->pid;

	if (!process)
		return thread;
	blank.process = *process;
	return find_or_add(&threads, &tid, &blank);
}

/* 0 if the page is not in memory. */
static __always_inline uint64_t read_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Of the frame that is `depth` below the first free one; 0 if it has none. */
static __always_inline uint64_t node_below(uint64_t top, uint64_t depth)
{
	return read_word(top - depth * FRAME_BYTES + FRAME_NODE_OFFSET);
}

/*
 * `task` is the running one. While the runtime works on the top frame, which then has no node,
 * the place is the enclosing span's if `in_runtime_too`, and otherwise none.
 */
static __always_inline struct place
find_place(const struct task_struct *task, const struct watched_thread *thread, int in_runtime_too)
{
	uint64_t top = read_word(THREAD_POINTER(task) + thread->process.top_offset);
	struct place place = { .pid = task->tgid };

	if (!top)
		return place;
	place.address = node_below(top, 1);
	if (place.address)
		return place;
	place.address = node_below(top, 2);
	if (!place.address)
		place.address = top;
	else if (!in_runtime_too)
		place.address = 0;
	return place;
}

static __always_inline struct charges *charges_at(const struct place *place)
{
	struct charges blank = { 0 };

	return find_or_add(&places, place, &blank);
}

#endif
