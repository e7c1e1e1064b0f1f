/* SPDX-License-Identifier: MIT */
#include "collect/arena/capture.h"

#include "base/array.h"

#include <spanbpf/key.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define READ_TRIES 16
/* A pool may claim this much more than is resident, since an item is taken before it is written. */
#define UNTOUCHED_BYTES_MAX (4UL << 20)
#define FIRST_PAGE_BYTES 4096

/* A thread writes an item of a slot before it counts it, so none of those is in a hole. */
static bool is_resident(const struct arena_view *view, uint64_t start, size_t known_bytes,
			size_t claimed_bytes)
{
	off_t first = (off_t)(view->pool_offset + start);

	if (!view->pool_offset)
		return claimed_bytes <= view->resident_bytes + UNTOUCHED_BYTES_MAX;
	return claimed_bytes <= FIRST_PAGE_BYTES || claimed_bytes == known_bytes ||
	       lseek(view->pool, first + (off_t)known_bytes, SEEK_HOLE) >=
		       first + (off_t)claimed_bytes;
}

/* Bounds the count by resident memory, because reading a hole would make the loader allocate it. */
static size_t items_in_use(struct capture *capture, const struct arena_view *view, uint32_t claimed,
			   uint32_t capacity, uint64_t start, size_t item_bytes, size_t known)
{
	if (claimed <= capacity && claimed >= known &&
	    is_resident(view, start, known * item_bytes, claimed * item_bytes))
		return claimed;
	capture->corrupt = true;
	return known;
}

/* `time` and `start_cycles` belong together if the start is the same before and after the read. */
static void sample_time(struct node_sample *sample, const struct arena_node *node, uint64_t now)
{
	for (int attempt = 0; attempt < READ_TRIES; attempt++) {
		uint64_t start = SHARED_READ(node->start_cycles);
		uint64_t time = SHARED_READ(node->time);

		sample->open = time & 1;
		sample->start_cycles = start;
		sample->cycles =
			(sample->open ? time - 1 + 2 * (start > now ? start : now) : time) / 2;
		sample->blurred = sample->open && start != SHARED_READ(node->start_cycles);
		if (!sample->blurred)
			return;
	}
}

/*
 * Returns a bit for each power of two that has a row. Few have one, so they are tested in groups.
 */
static uint64_t powers_with_rows(const struct arena_node *node)
{
	static const uint32_t none[4];
	uint64_t powers = 0;

	for (size_t first = 0; first < ARENA_NODE_ROWS; first += ARRAY_LENGTH(none)) {
		if (memcmp(&node->rows[first], none, sizeof(none)) == 0)
			continue;
		for (size_t power = first; power < first + ARRAY_LENGTH(none); power++)
			powers |= (uint64_t)(SHARED_READ(node->rows[power]) != 0) << power;
	}
	return powers;
}

/*
 * Copies a row, and returns its sum. A bucket that was credited with the pending call at an earlier
 * copy keeps that call until the runtime's own count shows it.
 */
static uint64_t copy_row(struct arena_row *copy, const struct arena_row *row,
			 uint64_t values[ARENA_ROW_BUCKETS])
{
	uint64_t sum = 0;

	for (uint32_t part = 0; part < ARENA_ROW_BUCKETS; part++) {
		values[part] = SHARED_READ(row->calls[part]);
		sum += values[part];
		copy->calls[part] = values[part] + (copy->calls[part] == values[part] + 1);
	}
	return sum;
}

/* Copies a node's histogram, with the pending call if the rows hold exactly all the others. */
static void sample_rows(struct capture *capture, struct node_sample *sample,
			const struct arena_node *node, const struct arena_row *rows, uint64_t calls,
			uint64_t grants)
{
	uint32_t pending = SHARED_READ(node->pending_bucket);
	uint64_t binned = 0, pending_calls = 0, powers, values[ARENA_ROW_BUCKETS];
	bool whole = pending / ARENA_ROW_BUCKETS < capture->row_count;

	sample->unbinned_calls = SHARED_READ(node->unbinned_calls);
	powers = powers_with_rows(node);
	for (uint64_t left = powers; left; left &= left - 1) {
		uint32_t row = SHARED_READ(node->rows[__builtin_ctzll(left)]);

		/* A row newer than this capture waits for the next. */
		whole &= row < capture->row_count;
		if (!row || row >= capture->row_count)
			continue;
		binned += copy_row(&capture->rows[row], &rows[row], values);
		if (row == pending / ARENA_ROW_BUCKETS)
			pending_calls = values[pending % ARENA_ROW_BUCKETS] + 1;
	}
	if (whole && pending_calls && binned + 1 == calls + grants - sample->unbinned_calls)
		capture->rows[pending / ARENA_ROW_BUCKETS].calls[pending % ARENA_ROW_BUCKETS] =
			pending_calls;
	if (whole)
		sample->calls_copied = calls;
	sample->copied_powers = powers;
	sample->row_copies++;
}

static void sample_untimed(struct grant_sample *sample, const struct arena_node *node, uint64_t now)
{
	uint64_t untimed = SHARED_READ(node->untimed);

	if (untimed != sample->untimed)
		sample->since_cycles = now;
	sample->untimed = untimed;
}

/* If the fields change too fast to be read together, the previous values are kept. */
static void sample_grants(struct grant_sample *sample, const struct arena_node *node)
{
	for (int attempt = 0; attempt < READ_TRIES; attempt++) {
		uint64_t grants = SHARED_READ(node->grants),
			 cycles = SHARED_READ(node->granted_cycles);

		sample->variance = SHARED_READ(node->variance);
		if (grants % 2 || grants != SHARED_READ(node->grants))
			continue;
		sample->grants = grants / 2;
		sample->granted_cycles = cycles;
		return;
	}
}

/* Reads in the opposite order to a leave's writes, so that no call is both counted and open. */
static void sample_node(struct capture *capture, size_t index, const struct arena_node *node,
			const struct arena_row *rows)
{
	struct node_sample *sample = &capture->nodes[index];
	struct grant_sample *grant = capture->grants ? &capture->grants[index] : NULL;
	/* The parent is read before its children, so a call in between shows up next time. */
	uint64_t time = SHARED_READ(node->time), untimed = grant ? SHARED_READ(node->untimed) : 0;
	uint64_t activity = time + 2 * SHARED_READ(node->calls) + (untimed << 32);

	/* A label counts no calls, and a coarse clock may not move while it is open. */
	sample->is_still = sample->parent && SHARED_READ(node->kind) != NAME_LABEL &&
			   activity == sample->activity && !((time | untimed) & 1);
	sample->activity = activity;
	sample->readings++;
	sample->ready = SHARED_READ(node->key) != 0;
	sample->parent = sample->ready && SHARED_READ(node->parent) < index
				 ? SHARED_READ(node->parent) % index
				 : 0;
	sample->reported_calls = SHARED_READ(node->reported_calls);
	if (grant) {
		sample_untimed(grant, node, capture->now_cycles);
		sample_grants(grant, node);
	}
	sample->calls = SHARED_READ(node->calls);
	if (sample->calls != sample->calls_copied) {
		sample_rows(capture, sample, node, rows, sample->calls, grant ? grant->grants : 0);
		sample->max_cycles = SHARED_READ(node->max_cycles);
	}
	sample_time(sample, node, capture->now_cycles);
	sample->overhead_cycles = SHARED_READ(node->overhead_cycles);
}

/* Another core wrote these nodes last, so each cache line would be a miss. */
static void prefetch(const struct capture *capture, const struct arena_node *nodes,
		     const struct arena_row *rows, size_t index)
{
	if (index + PREFETCH_NODES >= capture->node_count)
		return;
	prefetch_bytes(&nodes[index + PREFETCH_NODES],
		       capture->grants ? sizeof(*nodes) : offsetof(struct arena_node, id));
	capture_prefetch_rows(capture, nodes, index + PREFETCH_NODES / 2, rows);
}

void capture_prefetch_rows(const struct capture *capture, const struct arena_node *nodes,
			   size_t index, const struct arena_row *others)
{
	for (uint64_t left = capture->nodes[index].copied_powers; left; left &= left - 1) {
		uint32_t row = SHARED_READ(nodes[index].rows[__builtin_ctzll(left)]);

		if (row >= capture->row_count)
			continue;
		prefetch_bytes(&others[row], sizeof(*others));
		prefetch_bytes(&capture->rows[row], sizeof(*others));
	}
}

static bool has_sampled(const struct arena_view *view)
{
	return SHARED_READ(((const struct arena_header *)view->memory)->has_sampled);
}

static size_t nodes_in_use(struct capture *capture, const struct arena_view *view)
{
	return items_in_use(capture, view,
			    SHARED_READ(((const struct arena_header *)view->memory)->nodes_used),
			    view->layout.node_capacity, view->layout.nodes,
			    sizeof(struct arena_node), capture->node_count);
}

int capture_take_back_grants(struct capture *capture, const struct arena_view *view,
			     uint64_t now_cycles, struct error *error)
{
	struct arena_node *nodes = (void *)(view->memory + view->layout.nodes);
	size_t count = view->can_sample && has_sampled(view) ? nodes_in_use(capture, view) : 0;

	if (array_reserve(capture->grants, capture->grant_capacity, count, error))
		return -1;
	for (size_t index = 1; index < count; index++) {
		sample_untimed(&capture->grants[index], &nodes[index], now_cycles);
		/* Relaxed: a grant that is missed is taken back the next time. */
		if (SHARED_READ(nodes[index].untimed_limit) > capture->grants[index].untimed)
			__atomic_store_n(&nodes[index].untimed_limit, 0, __ATOMIC_RELAXED);
	}
	return 0;
}

static void sample_shard(struct capture *capture, struct arena_shard *sample,
			 const struct arena_shard *shard)
{
	sample->owners = SHARED_READ(shard->owners);
	sample->tid = SHARED_READ(shard->tid);
	sample->state_changes = SHARED_READ(shard->state_changes);
	sample->activated_cycles = SHARED_READ(shard->activated_cycles);
	sample->frames_address = SHARED_READ(shard->frames_address);
	sample->top_address = SHARED_READ(shard->top_address);
	sample->calls_in_trap = SHARED_READ(shard->calls_in_trap);
	sample->calibration_rounds = SHARED_READ(shard->calibration_rounds);
	sample->gap_cycles = SHARED_READ(shard->gap_cycles);
	sample->mixes_fibers = SHARED_READ(shard->mixes_fibers);
	if (SHARED_READ(shard->hidden_libraries))
		capture->hidden_libraries = (uint32_t)SHARED_READ(shard->hidden_libraries);
	capture->wrong_tokens += SHARED_READ(shard->wrong_tokens);
	capture->fiber_losses += SHARED_READ(shard->fiber_losses);
	for (int cause = 0; cause < ARENA_LOSS_KINDS; cause++)
		capture->losses[cause] += SHARED_READ(shard->losses[cause]);
}

int capture_take_shards(struct capture *capture, const struct arena_view *view, struct error *error)
{
	const struct arena_header *header = (const void *)view->memory;
	const struct arena_shard *shards = (const void *)(view->memory + view->layout.shards);
	size_t count = items_in_use(capture, view, SHARED_READ(header->shards_used),
				    view->layout.shard_capacity, view->layout.shards,
				    sizeof(*shards), capture->shard_count);

	if (array_reserve(capture->shards, capture->shard_capacity, count, error) ||
	    array_reserve(capture->thread_paths, capture->thread_path_capacity, count, error))
		return -1;
	capture->shard_count = count;
	for (int cause = 0; cause < ARENA_LOSS_KINDS; cause++)
		capture->losses[cause] = SHARED_READ(header->losses[cause]);
	capture->fiber_losses = capture->wrong_tokens = capture->generated_calls = 0;
	for (size_t shard = 0; shard < count; shard++)
		sample_shard(capture, &capture->shards[shard], &shards[shard]);
	if (count && view->pool_offset)
		capture->generated_calls = SHARED_READ(shards->generated_calls);
	return 0;
}

/*
 * The shards are read after the nodes. So a call that a node shows as reported is either still in
 * a trap, which its shard shows, or has reached BPF's map.
 */
int capture_take(struct capture *capture, const struct arena_view *view, uint64_t now_cycles,
		 struct error *error)
{
	const struct arena_layout *layout = &view->layout;
	const struct arena_header *header = (const void *)view->memory;
	const struct arena_row *rows = (const void *)(view->memory + layout->rows);
	const struct arena_node *nodes = (const void *)(view->memory + layout->nodes);
	size_t row_count, node_count;

	capture->corrupt = false;
	row_count =
		items_in_use(capture, view, SHARED_READ(header->rows_used), layout->row_capacity,
			     layout->rows, sizeof(*rows), capture->row_count);
	node_count = nodes_in_use(capture, view);
	if (((capture->grants || has_sampled(view)) &&
	     array_reserve(capture->grants, capture->grant_capacity, node_count, error)) ||
	    array_reserve(capture->rows, capture->row_capacity, row_count, error) ||
	    array_reserve(capture->nodes, capture->node_capacity, node_count, error))
		return -1;
	capture->now_cycles = now_cycles;
	capture->row_count = row_count;
	capture->node_count = node_count;
	for (size_t node = 1; node < node_count; node++) {
		struct node_sample *sample = &capture->nodes[node];

		if (capture->nodes[sample->parent].is_still && !sample->open &&
		    sample->calls == sample->calls_copied) {
			sample->is_still = true;
			continue;
		}
		prefetch(capture, nodes, rows, node);
		sample_node(capture, node, &nodes[node], rows);
	}
	return capture_take_shards(capture, view, error);
}

void capture_release(struct capture *capture)
{
	free(capture->nodes);
	free(capture->grants);
	free(capture->rows);
	free(capture->shards);
	free(capture->thread_paths);
	*capture = (struct capture){ 0 };
}
