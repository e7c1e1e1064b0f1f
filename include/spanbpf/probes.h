/* SPDX-License-Identifier: MIT */
/*
 * The USDT probes of provider "spanbpf". Arguments are 64 bits wide and sit in the registers of
 * a function's first arguments, so BPF reads them with no argument specification.
 *
 *   count(path key, calls)
 *   enter(name, name hash, parent's key, depth)
 *   leave(name, path key, depth, counted, a record's cycles or else 0)
 *   slow(struct slow_report *, struct trail_call *, how many of those)
 *
 * A thread's outermost span has depth 1. A label takes a level too, but fires no probe.
 */
#ifndef SPANBPF_PROBES_H
#define SPANBPF_PROBES_H

#define PROBE_PROVIDER "spanbpf"

/* Also the order of the semaphores, which are 16 bits each in one aligned 64-bit word. */
enum probe {
	PROBE_COUNT,
	PROBE_ENTER,
	PROBE_LEAVE,
	PROBE_SLOW,
	PROBE_KINDS
};

/* A probe is a nop, followed by a return. */
#if defined(__aarch64__)
#define PROBE_NOP_BYTES 4
#else
#define PROBE_NOP_BYTES 1
#endif

/* What the BPF programs could not record. */
enum kernel_loss {
	KERNEL_LOSS_MAP_FULL,
	KERNEL_LOSS_NO_STORAGE,
	KERNEL_LOSS_KINDS
};

#define KERNEL_PATHS_MAX 262144

#endif
