/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_reader.h"

#include "base/array.h"
#include "collect/arena/arena_allocations.h"
#include "collect/arena/arena_deltas.h"
#include "collect/arena/arena_names.h"
#include "collect/arena/untimed.h"

#include <spanbpf/key.h>
#include <stdlib.h>

static const enum loss_cause loss_causes[ARENA_LOSS_KINDS] = {
	[ARENA_LOSS_PATHS] = LOSS_PATHS,	   [ARENA_LOSS_DEPTH] = LOSS_DEPTH,
	[ARENA_LOSS_THREADS] = LOSS_THREADS,	   [ARENA_LOSS_NAMES] = LOSS_NAMES,
	[ARENA_LOSS_LONG_NAMES] = LOSS_LONG_NAMES, [ARENA_LOSS_HISTOGRAM] = LOSS_HISTOGRAM,
	[ARENA_LOSS_UNBALANCED] = LOSS_UNBALANCED, [ARENA_LOSS_INTERRUPTED] = LOSS_INTERRUPTED,
	[ARENA_LOSS_LABELS] = LOSS_LABELS,	   [ARENA_LOSS_BLOCKS] = LOSS_BLOCKS,
};

/* Finds a node's path below its parent's, when the node is new or its shard has a new thread. */
static int find_position(struct pass *pass, struct node_record *record,
			 const struct arena_node *node)
{
	const struct node_record *parent = &pass->reader->nodes[record->parent];
	struct copied_name copy;
	uint64_t hash;
	bool is_inherited;

	record->thread_path = pass->capture->thread_paths[record->shard];
	if (record->state == NODE_ROOT) {
		record->position.path = record->thread_path;
		return 0;
	}
	if (!arena_name_copy(pass->snapshot->view, SHARED_READ(node->name), &copy) ||
	    parent->state == NODE_CORRUPT) {
		record->state = NODE_CORRUPT;
		pass->corrupt++;
		return 0;
	}
	words_drop(record->position.labels);
	record->position = (struct tree_position){ parent->position.path,
						   words_hold(parent->position.labels) };
	record->state = copy.name.kind == NAME_LABEL   ? NODE_LABEL
			: copy.name.kind == NAME_STACK ? NODE_STACK
						       : NODE_PATH;
	record->needs_trace = record->state == NODE_STACK && pass->snapshot->namer.place;
	if (record->state == NODE_STACK)
		return 0;
	hash = name_hash_of_kind(copy.text, copy.name.length, copy.name.kind);
	is_inherited = SHARED_READ(node->name_hash) == inherited_hash(hash);
	record->key = path_key(parent->key, is_inherited ? inherited_hash(hash) : hash);
	if (!(is_inherited && pass->snapshot->hides_inherited) &&
	    accumulator_descend(pass->accumulator, &record->position, copy.name,
				&pass->snapshot->namer, pass->error))
		return -1;
	if (record->state == NODE_PATH && record->position.path == parent->position.path)
		record->state = NODE_LEFT_OUT;
	if (record->state == NODE_LABEL || record->ledger_entry)
		return 0;
	/* The kernel's count is for all threads, so no path of one thread can show it. */
	record->ledger_entry = ledger_add_entry(
		pass->snapshot->ledger, record->key,
		record->state == NODE_PATH && !accumulator_is_per_thread(pass->accumulator)
			? record->position.path
			: 0,
		pass->error);
	return record->ledger_entry ? 0 : -1;
}

/* Takes in a new node. One whose parent is not ready yet waits for the next snapshot. */
static int adopt(struct pass *pass, uint32_t index, const struct arena_node *node)
{
	struct node_record *record = &pass->reader->nodes[index];
	const struct node_record *parent;

	record->parent = SHARED_READ(node->parent);
	parent = &pass->reader->nodes[record->parent < index ? record->parent : 0];
	record->shard = record->parent ? parent->shard : SHARED_READ(node->shard);
	if (record->parent >= index ||
	    parent->depth >= PATH_DEPTH_MAX + (SHARED_READ(node->kind) == NAME_STACK) ||
	    parent->state == NODE_STACK || parent->state == NODE_CORRUPT ||
	    record->shard >= pass->snapshot->view->layout.shard_capacity) {
		record->state = NODE_CORRUPT;
		pass->corrupt++;
		return 0;
	}
	if ((record->parent && parent->state == NODE_UNSEEN) ||
	    record->shard >= pass->capture->shard_count)
		return 0;
	record->state = record->parent ? NODE_PATH : NODE_ROOT;
	record->depth = record->parent ? parent->depth + 1 : 0;
	record->key = PATH_KEY_ROOT;
	return find_position(pass, record, node);
}

static void apply_shards(struct pass *pass)
{
	const uint64_t count_mask = (1ULL << ARENA_CALIBRATION_COUNT_BITS) - 1;
	uint64_t calibration_rounds = 0, delta;

	for (size_t shard = 0; shard < pass->capture->shard_count; shard++) {
		uint64_t calls_in_trap = pass->capture->shards[shard].calls_in_trap;

		if (pass->snapshot->kind == ARENA_LAST)
			ledger_add_lost_calls(pass->snapshot->ledger, calls_in_trap);
		else
			ledger_add_calls_in_traps(pass->snapshot->ledger, calls_in_trap);
		calibration_rounds += pass->capture->shards[shard].calibration_rounds;
		pass->reader->gap_cycles[shard] = pass->capture->shards[shard].gap_cycles;
	}
	delta = calibration_rounds - pass->reader->calibration_rounds;
	pass->reader->calibration_rounds = calibration_rounds;
	if (pass->snapshot->kind == ARENA_BASELINE)
		return;
	accumulator_add_calibration(pass->accumulator, delta & count_mask,
				    (double)(delta >> ARENA_CALIBRATION_COUNT_BITS) *
					    pass->nanos_per_cycle);
}

static int apply_loss(struct pass *pass, enum loss_cause cause, uint64_t *last, uint64_t now)
{
	uint64_t lost = advance(pass, last, now);

	return pass->snapshot->kind == ARENA_BASELINE
		       ? 0
		       : accumulator_lose(pass->accumulator, cause, lost, pass->error);
}

static int apply_losses(struct pass *pass)
{
	for (int cause = 0; cause < ARENA_LOSS_KINDS; cause++)
		if (apply_loss(pass, loss_causes[cause], &pass->reader->losses[cause],
			       pass->capture->losses[cause]))
			return -1;
	if (apply_loss(pass, LOSS_FIBERS, &pass->reader->fiber_losses,
		       pass->capture->fiber_losses) ||
	    apply_loss(pass, LOSS_TOKENS, &pass->reader->wrong_tokens,
		       pass->capture->wrong_tokens) ||
	    apply_loss(pass, LOSS_GENERATED_CALLERS, &pass->reader->generated_calls,
		       pass->capture->generated_calls) ||
	    accumulator_lose(pass->accumulator, LOSS_FIBERS, pass->mixed_calls, pass->error))
		return -1;
	return accumulator_lose(pass->accumulator, LOSS_CORRUPT_ARENA, pass->corrupt, pass->error);
}

static bool has_position(const struct node_record *record)
{
	return record->state == NODE_PATH || record->state == NODE_LABEL ||
	       record->state == NODE_LEFT_OUT;
}

static int apply_node(struct pass *pass, uint32_t index, const struct arena_node *node)
{
	struct node_record *record = &pass->reader->nodes[index];

	record->is_mixed = pass->capture->shards[record->shard].mixes_fibers;
	/* Any thread may free a block, at any time. */
	if ((pass->window->metrics & METRICS_ALLOC) && arena_allocations_apply(pass, record, node))
		return -1;
	return has_position(record)
		       ? arena_deltas_apply(pass, record, &pass->capture->nodes[index], node)
		       : 0;
}

static bool was_read(const struct pass *pass, size_t index)
{
	return pass->reader->nodes[index].readings != pass->capture->nodes[index].readings;
}

/* The nodes of a large tree have left the CPU's caches since the capture. */
static void prefetch(const struct pass *pass, const struct arena_node *nodes, size_t index)
{
	size_t far = index + PREFETCH_NODES, near = index + PREFETCH_NODES / 2;

	if (far >= pass->capture->node_count || !was_read(pass, index))
		return;
	if (was_read(pass, far)) {
		__builtin_prefetch(nodes[far].rows);
		prefetch_bytes(nodes[far].slowest, sizeof(nodes->slowest));
	}
	if (was_read(pass, near))
		capture_prefetch_rows(pass->capture, nodes, near, pass->reader->rows);
}

int arena_reader_apply(struct arena_reader *reader, const struct arena_snapshot *snapshot,
		       struct error *error)
{
	const struct capture *capture = snapshot->capture;
	const struct arena_node *nodes =
		(const void *)(snapshot->view->memory + snapshot->view->layout.nodes);
	struct pass pass = { .reader = reader,
			     .snapshot = snapshot,
			     .capture = capture,
			     .accumulator = snapshot->accumulator,
			     .window = accumulator_window(snapshot->accumulator),
			     .nanos_per_cycle = 1 / snapshot->cycles_per_nano,
			     .corrupt = capture->corrupt,
			     .error = error };

	if (array_reserve(reader->nodes, reader->node_capacity, capture->node_count, error) ||
	    array_reserve(reader->untimed, reader->untimed_capacity,
			  capture->grants ? capture->node_count : 0, error) ||
	    array_reserve(reader->gap_cycles, reader->shard_capacity, capture->shard_count,
			  error) ||
	    array_reserve(reader->rows, reader->row_capacity, capture->row_count, error))
		return -1;
	reader->nodes_known = 1;
	for (uint32_t index = 1; index < capture->node_count; index++) {
		struct node_record *record = &reader->nodes[index];

		prefetch(&pass, nodes, index);
		if (record->state == NODE_UNSEEN && capture->nodes[index].ready &&
		    adopt(&pass, index, &nodes[index]))
			return -1;
		if (record->state != NODE_UNSEEN && record->state != NODE_CORRUPT &&
		    record->thread_path != capture->thread_paths[record->shard] &&
		    find_position(&pass, record, &nodes[index]))
			return -1;
		if (record->state != NODE_UNSEEN && record->state != NODE_CORRUPT &&
		    apply_node(&pass, index, &nodes[index]))
			return -1;
		reader->nodes_known += reader->nodes_known == index && record->state != NODE_UNSEEN;
	}
	accumulator_count_calls(pass.accumulator, pass.calls);
	accumulator_note_hidden_libraries(pass.accumulator, capture->hidden_libraries);
	apply_shards(&pass);
	return apply_losses(&pass);
}

bool arena_reader_is_current(const struct arena_reader *reader, const struct arena_view *view)
{
	return reader->nodes_known ==
	       SHARED_READ(((const struct arena_header *)view->memory)->nodes_used);
}

uint32_t arena_reader_path(const struct arena_reader *reader, size_t node)
{
	const struct node_record *record =
		node < reader->node_capacity ? &reader->nodes[node] : NULL;

	return record && has_position(record) && !record->is_mixed &&
			       record->position.path != record->thread_path
		       ? record->position.path
		       : 0;
}

uint32_t arena_reader_nodes_known(const struct arena_reader *reader)
{
	return reader->nodes_known;
}

struct arena_reader *arena_reader_new(struct error *error)
{
	struct arena_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		(void)error_no_memory(error);
	return reader;
}

void arena_reader_free(struct arena_reader *reader)
{
	if (!reader)
		return;
	for (size_t index = 0; index < reader->node_capacity; index++) {
		words_drop(reader->nodes[index].position.labels);
		if (reader->nodes[index].trace)
			stack_trace_release(reader->nodes[index].trace);
		free(reader->nodes[index].trace);
	}
	free(reader->nodes);
	free(reader->untimed);
	free(reader->gap_cycles);
	histogram_release(&reader->bins);
	free(reader->rows);
	free(reader);
}
