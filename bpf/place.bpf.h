/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Finds the running thread's place, and charges it. Each source of charges has its own maps. */
#ifndef PLACE_BPF_H
#define PLACE_BPF_H

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
#include <spanbpf/charges.h>

char program_license[] SEC("license") = "Dual BSD/GPL";

struct charge_globals globals;

/* From a PID to where spanbpf_top lies from its threads' thread pointers. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CHARGE_PROCESSES_MAX);
	__type(key, uint32_t);
	__type(value, uint64_t);
} processes SEC(".maps");

struct {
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

/* 0 if the page is not in memory. */
static __always_inline uint64_t read_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/*
 * `task` is the running one. While the runtime works on the top frame, which then has no node,
 * the place is the enclosing span's if `in_runtime_too`, and otherwise none.
 */
static __always_inline struct place find_place(struct task_struct *task, int in_runtime_too)
{
	uint32_t pid = task->tgid;
	uint64_t *top_offset = bpf_map_lookup_elem(&processes, &pid);
	uint64_t top = top_offset ? read_word(THREAD_POINTER(task) + *top_offset) : 0;
	struct place place = { pid, 0 };

	if (!top)
		return place;
	place.address = read_word(top - FRAME_BYTES + FRAME_NODE_OFFSET);
	if (place.address)
		return place;
	place.address = read_word(top - FRAME_BYTES - FRAME_BYTES + FRAME_NODE_OFFSET);
	if (!place.address)
		place.address = top;
	else if (!in_runtime_too)
		place.address = 0;
	return place;
}

static __always_inline void lose_event(void)
{
	__sync_fetch_and_add(&globals.lost_events, 1);
}

static __always_inline struct charges *charges_at(const struct place *place)
{
	struct charges *charges = bpf_map_lookup_elem(&places, place);
	struct charges none = { 0 };

	if (charges)
		return charges;
	bpf_map_update_elem(&places, place, &none, BPF_NOEXIST);
	charges = bpf_map_lookup_elem(&places, place);
	if (!charges)
		lose_event();
	return charges;
}

static __always_inline void charge(const struct place *place, enum charge kind, uint64_t amount)
{
	struct charges *charges = place->address ? charges_at(place) : 0;

	if (charges)
		__sync_fetch_and_add(&charges->amounts[kind], amount);
}

#endif
