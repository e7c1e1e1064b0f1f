/* SPDX-License-Identifier: MIT */
/* One perf ring for each CPU, which all the events of the watched threads write to. */
#ifndef SPANBPF_COLLECT_ROOTLESS_PERF_RINGS_H
#define SPANBPF_COLLECT_ROOTLESS_PERF_RINGS_H

#include "base/error.h"

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

/* Start with all zeros. */
struct perf_rings {
	struct perf_ring {
		int cpu, descriptor;
		struct perf_event_mmap_page *control;
		uint64_t head, tail, next_nanos;
		/* A copy of the bytes from `rescued_from` up to the kernel's tail, which is then
		 * ahead of `tail`. */
		char *rescued;
		size_t rescued_capacity;
		uint64_t rescued_from;
	} * rings;
	size_t count, capacity;
	uint64_t *record; /* room for the largest */
};

/* What every record carries. */
struct perf_record {
	const struct perf_event_header *header;
	const uint64_t *body; /* after the header; for a sample, after these fields too */
	uint64_t id, nanos;
	uint32_t pid, tid;
};

typedef int perf_record_visitor(const struct perf_record *record, void *context,
				struct error *error);

/* The attributes that every event of these rings starts from. */
struct perf_event_attr perf_rings_attributes(void);
/* Returns a descriptor, or -1 with errno. */
int perf_open(const struct perf_event_attr *attributes, int tid, int cpu);

/*
 * Each ring is as large as the user may lock, up to `bytes`, and wakes the epoll set as it fills.
 * Returns 0, or -1 with errno. Call the release even on failure.
 */
int perf_rings_open(struct perf_rings *rings, size_t bytes, int epoll_set);
void perf_rings_release(struct perf_rings *rings);
/* Frees the room in the rings by copying their records, up to that many bytes in all. */
void perf_rings_rescue(struct perf_rings *rings, size_t bytes_max);
/* Visits the records from before that moment, in the order of their times. */
int perf_rings_visit(struct perf_rings *rings, uint64_t until_nanos, perf_record_visitor *visit,
		     void *context, struct error *error);

#endif
