/* SPDX-License-Identifier: MIT */
#include "collect/rootless/perf_rings.h"

#include "base/array.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RECORD_BYTES_MAX 65536
#define RING_BYTES_MIN (128UL << 10)
/* The fields of struct perf_record, as a sample begins and any other record ends. */
#define ID_WORDS 3

struct perf_event_attr perf_rings_attributes(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.exclude_kernel = true,
		.exclude_hv = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

int perf_open(const struct perf_event_attr *attributes, int tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_all(struct perf_rings *rings)
{
	while (rings->count) {
		struct perf_ring *ring = &rings->rings[--rings->count];

		if (ring->control)
			munmap(ring->control,
			       ring->control->data_offset + ring->control->data_size);
		close(ring->descriptor);
	}
}

/* A ring belongs to an event of the loader's own, so it outlives any watched thread. */
static int open_ring(struct perf_rings *rings, int cpu, size_t bytes, int epoll_set)
{
	struct perf_event_attr attributes = perf_rings_attributes();
	struct perf_ring *ring = &rings->rings[rings->count];
	void *memory;

	attributes.watermark = true;
	attributes.wakeup_watermark = (uint32_t)(bytes / 4);
	*ring = (struct perf_ring){ .cpu = cpu, .descriptor = perf_open(&attributes, 0, cpu) };
	if (ring->descriptor < 0)
		return errno == ENODEV || errno == EINVAL ? 0 : -1; /* the CPU is offline */
	rings->count++;
	memory = mmap(NULL, (size_t)getpagesize() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
		      ring->descriptor, 0);
	if (memory == MAP_FAILED)
		return -1;
	ring->control = memory;
	return epoll_ctl(epoll_set, EPOLL_CTL_ADD, ring->descriptor,
			 &(struct epoll_event){ .events = EPOLLIN });
}

int perf_rings_open(struct perf_rings *rings, size_t bytes, int epoll_set)
{
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF), result = -1, number = ENOMEM;
	struct error ignored;

	rings->record = malloc(RECORD_BYTES_MAX);
	if (!rings->record || array_reserve(rings->rings, rings->capacity, cpus, &ignored))
		bytes = 0;
	for (; result && bytes >= RING_BYTES_MIN; bytes /= 2) {
		result = 0;
		for (int cpu = 0; result == 0 && cpu < cpus; cpu++)
			result = open_ring(rings, cpu, bytes, epoll_set);
		number = errno;
		if (result)
			close_all(rings);
	}
	errno = number;
	return rings->count ? 0 : -1;
}

void perf_rings_release(struct perf_rings *rings)
{
	for (size_t index = 0; index < rings->count; index++)
		free(rings->rings[index].rescued);
	close_all(rings);
	free(rings->rings);
	free(rings->record);
}

static const uint64_t *word_at(const struct perf_ring *ring, uint64_t position)
{
	if (position < ring->control->data_tail)
		return (const uint64_t *)(ring->rescued + (position - ring->rescued_from));
	return (const uint64_t *)((const char *)ring->control + ring->control->data_offset +
				  position % ring->control->data_size);
}

static void find_next(struct perf_ring *ring)
{
	uint64_t tail = ring->tail;
	const struct perf_event_header *header = (const void *)word_at(ring, tail);

	if (tail == ring->head)
		ring->next_nanos = UINT64_MAX;
	else
		ring->next_nanos =
			*word_at(ring, header->type == PERF_RECORD_SAMPLE
					       ? tail + ID_WORDS * sizeof(uint64_t)
					       : tail + header->size - 2 * sizeof(uint64_t));
}

/* Copies the record only if it wraps round the end of the ring. */
static struct perf_record next_record(const struct perf_rings *rings, const struct perf_ring *ring)
{
	uint64_t tail = ring->tail;
	const uint64_t *words = word_at(ring, tail), *ids;
	size_t bytes = ((const struct perf_event_header *)words)->size;
	size_t first = ring->control->data_size - tail % ring->control->data_size;
	struct perf_record record = { .nanos = ring->next_nanos };

	if (first < bytes && tail >= ring->control->data_tail) {
		memcpy(rings->record, words, first);
		memcpy((char *)rings->record + first, word_at(ring, tail + first), bytes - first);
		words = rings->record;
	}
	record.header = (const void *)words;
	if (record.header->type == PERF_RECORD_SAMPLE) {
		record.body = words + 1 + ID_WORDS;
		record.id = words[1];
		ids = words + 2;
	} else {
		record.body = words + 1;
		ids = words + bytes / sizeof(*words) - ID_WORDS;
		record.id = ids[2];
	}
	record.pid = (uint32_t)*ids;
	record.tid = (uint32_t)(*ids >> 32);
	return record;
}

/* Release: it pairs with the kernel's reading of the tail. */
static void pass_record(struct perf_ring *ring, size_t bytes)
{
	ring->tail += bytes;
	if (ring->tail >= ring->control->data_tail) {
		free(ring->rescued);
		ring->rescued = NULL;
		ring->rescued_capacity = 0;
		__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	}
	find_next(ring);
}

/* The atomics pair with the kernel's. */
static void rescue_ring(struct perf_ring *ring, size_t bytes_max)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE),
		 from = ring->control->data_tail;
	size_t first = ring->control->data_size - from % ring->control->data_size,
	       bytes = head - from;
	struct error ignored; /* the kernel then counts what it loses */

	ring->rescued_from = ring->rescued ? ring->rescued_from : from;
	if (bytes < ring->control->data_size / 4 || head - ring->rescued_from > bytes_max ||
	    array_reserve(ring->rescued, ring->rescued_capacity, head - ring->rescued_from,
			  &ignored) ||
	    !ring->rescued)
		return;
	first = first < bytes ? first : bytes;
	memcpy(ring->rescued + (from - ring->rescued_from), word_at(ring, from), first);
	memcpy(ring->rescued + (from - ring->rescued_from) + first, word_at(ring, from + first),
	       bytes - first);
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

void perf_rings_rescue(struct perf_rings *rings, size_t bytes_max)
{
	size_t held = 0;

	for (const struct perf_ring *ring = rings->rings; ring < rings->rings + rings->count;
	     ring++)
		held += ring->control->data_tail - ring->tail;
	for (struct perf_ring *ring = rings->rings;
	     held < bytes_max && ring < rings->rings + rings->count; ring++)
		rescue_ring(ring, bytes_max);
}

/*
 * The moment comes before the heads are read. So if a thread's record is visited, its earlier one
 * on another CPU has been too.
 */
int perf_rings_visit(struct perf_rings *rings, uint64_t until_nanos, perf_record_visitor *visit,
		     void *context, struct error *error)
{
	struct perf_ring *end = rings->rings + rings->count;

	for (struct perf_ring *ring = rings->rings; ring < end; ring++) {
		/* Acquire: pairs with the kernel's release. */
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
		find_next(ring);
	}
	while (rings->count) {
		struct perf_ring *first = rings->rings;
		struct perf_record record;

		for (struct perf_ring *ring = first + 1; ring < end; ring++)
			first = ring->next_nanos < first->next_nanos ? ring : first;
		if (first->next_nanos >= until_nanos)
			break;
		record = next_record(rings, first);
		if (visit(&record, context, error))
			return -1;
		pass_record(first, record.header->size);
	}
	return 0;
}
