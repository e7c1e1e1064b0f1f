/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The kernel's ledger counts calls by path key, on each CPU. count.bpf.c and nest.bpf.c fill it. */
#ifndef LEDGER_BPF_H
#define LEDGER_BPF_H

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
#include <spanbpf/key.h>
#include <spanbpf/probes.h>

char program_license[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, KERNEL_PATHS_MAX);
	__type(key, uint64_t);
	__type(value, uint64_t);
} path_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, KERNEL_LOSS_KINDS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} losses SEC(".maps");

/* The additions are atomic because a uprobe's program can be preempted on its CPU. */
static __always_inline void ledger_lose(uint32_t cause, uint64_t calls)
{
	uint64_t *lost = bpf_map_lookup_elem(&losses, &cause);

	if (lost)
		__sync_fetch_and_add(lost, calls);
}

static __always_inline void ledger_add(uint64_t key, uint64_t calls)
{
	uint64_t *total = bpf_map_lookup_elem(&path_calls, &key);
	uint64_t zero = 0;

	if (!total) {
		bpf_map_update_elem(&path_calls, &key, &zero, BPF_NOEXIST);
		total = bpf_map_lookup_elem(&path_calls, &key);
	}
	if (total)
		__sync_fetch_and_add(total, calls);
	else
		ledger_lose(KERNEL_LOSS_MAP_FULL, calls);
}

#endif
