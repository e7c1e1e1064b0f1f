/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/function_tree.h"

#include "base/array.h"
#include "collect/arena/capture.h"
#include "collect/arena/threads.h"
#include "collect/counters/buckets.h"
#include "collect/kernel/map_listing.h"

#include <math.h>
#include <sys/mman.h>

#define TIME_MASK (UINT64_MAX >> FUNCTION_OPEN_BITS)
#define OPEN_MASK ((1U << FUNCTION_OPEN_BITS) - 1)
#define NODES_BYTES (FUNCTION_NODES_MAX * sizeof(struct function_node))

enum node_state {
	NODE_UNSEEN,
	NODE_PATH,
	NODE_THREAD,
	NODE_LEFT_OUT, /* its path is its parent's */
};

struct node_record {
	struct function_node now, shown; /* `shown` has its time in plain nanoseconds */
	enum node_state state;
	uint32_t path;
	uint64_t calls_in_load;
	bool has_new_calls;
};

struct function_tree {
	struct watch_globals *globals;
	struct function_node *nodes;
	struct map_listing buckets;
	KEYED_ARRAY(struct bucket_totals) shown_buckets;
	const struct span_names *names;
	struct node_record *records;
	size_t count, capacity, unseen;
	uint64_t losses[FUNCTION_LOSS_KINDS];
	int64_t load_since_nanos, calls_read_nanos, now_nanos;
	double trap_nanos[2];
	struct probe_load load; /* its CPU time is the total at its start */
};

struct function_tree *function_tree_new(const struct span_names *names, const double trap_nanos[2],
					struct error *error)
{
	struct function_tree *tree = calloc(1, sizeof(*tree));
	const struct watcher *watcher = names->watcher;

	if (!tree) {
		(void)error_no_memory(error);
		return NULL;
	}
	tree->globals = watcher_globals(watcher);
	tree->buckets = (struct map_listing){ .map = watcher_map(watcher, "function_buckets"),
					      .key_bytes = sizeof(uint64_t),
					      .value_bytes = sizeof(struct bucket_totals) };
	tree->names = names;
	tree->load_since_nanos = clock_nanos(CLOCK_MONOTONIC);
	memcpy(tree->trap_nanos, trap_nanos, sizeof(tree->trap_nanos));
	tree->nodes = mmap(NULL, NODES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			   watcher_map(watcher, "function_nodes"), 0);
	if (tree->nodes == MAP_FAILED) {
		error_format_errno(error, "map BPF's tree of functions");
		free(tree);
		return NULL;
	}
	if (array_reserve(tree->records, tree->capacity, 1, error)) {
		function_tree_free(tree);
		return NULL;
	}
	/* The traps so far are those of the calibration. */
	memcpy(tree->records[0].shown.traps, tree->nodes[0].traps, sizeof(tree->nodes[0].traps));
	return tree;
}

void function_tree_free(struct function_tree *tree)
{
	if (!tree)
		return;
	keyed_array_release(&tree->shown_buckets);
	map_listing_release(&tree->buckets);
	munmap(tree->nodes, NODES_BYTES);
	free(tree->records);
	free(tree);
}

int function_tree_read_calls(struct function_tree *tree, struct error *error)
{
	tree->calls_read_nanos = clock_nanos(CLOCK_MONOTONIC);
	return map_listing_read(&tree->buckets, error);
}

static size_t nodes_in_use(const struct function_tree *tree)
{
	uint64_t count = SHARED_READ(tree->globals->function_nodes) + 1;

	return count < FUNCTION_NODES_MAX ? count : FUNCTION_NODES_MAX;
}

int function_tree_capture(struct function_tree *tree, int64_t now_nanos, struct error *error)
{
	size_t count = nodes_in_use(tree);

	if (array_reserve(tree->records, tree->capacity, count, error))
		return -1;
	tree->count = count;
	tree->now_nanos = now_nanos;
	for (size_t index = 0; index < count; index++) {
		uint64_t name = SHARED_READ(tree->nodes[index].name);

		tree->records[index].now = tree->nodes[index];
		tree->records[index].now.name = name;
		tree->records[index].now.time = SHARED_READ(tree->nodes[index].time);
	}
	return 0;
}

/* A node whose parent or span is not known yet waits for the next snapshot. */
static int adopt(struct function_tree *tree, struct node_record *record,
		 struct accumulator *accumulator, const struct runtime_plan *spans,
		 struct error *error)
{
	const struct node_record *parent = &tree->records[record->now.parent];
	uint64_t name = record->now.name;
	bool is_span = name >> 63;
	uint32_t span_path = 0;

	if (!name || (record->now.parent && parent->state == NODE_UNSEEN) ||
	    (is_span && !ledger_find_path(spans->ledger, name, &span_path)))
		return 0;
	if (name == FUNCTION_NAME_CALIBRATION || (is_span && !span_path)) {
		record->state = NODE_LEFT_OUT;
		record->path = parent->path;
		return 0;
	}
	record->state = !is_span && (name & FUNCTION_NAME_THREAD) ? NODE_THREAD : NODE_PATH;
	if (is_span)
		record->path = accumulator_child_as(
			accumulator, parent->path,
			path_identity(&accumulator_window(spans->accumulator)->paths[span_path]),
			error);
	else if (record->state == NODE_THREAD)
		record->path = thread_path_of(accumulator, (uint32_t)name, error);
	else
		record->path = span_names_path(tree->names, accumulator, parent->path, &record->now,
					       error);
	return record->path ? 0 : -1;
}

/* A call that was open when its probes were taken out would seem to go on for ever. */
static bool is_shown(const struct function_tree *tree, const struct node_record *record)
{
	return record->state == NODE_PATH &&
	       !span_names_is_dropped(tree->names, record->now.source);
}

static int apply_buckets(struct function_tree *tree, struct accumulator *accumulator, bool baseline,
			 struct error *error)
{
	for (size_t index = 0; index < tree->buckets.count; index++) {
		uint64_t key = ((uint64_t *)tree->buckets.keys)[index];
		const struct bucket_totals *totals =
			(struct bucket_totals *)tree->buckets.values + index;
		struct node_record *record =
			key >> 16 < tree->count ? &tree->records[key >> 16] : NULL;
		struct bucket_totals *shown;
		uint32_t path;

		if (!record || record->state == NODE_UNSEEN)
			continue;
		shown = keyed_array_at(&tree->shown_buckets, key, error);
		if (!shown)
			return -1;
		path = is_shown(tree, record) && !baseline ? record->path : 0;
		record->has_new_calls |= totals->calls > shown->calls;
		record->calls_in_load += path ? totals->calls - shown->calls : 0;
		accumulator_count_calls(accumulator, path ? totals->calls - shown->calls : 0);
		if (buckets_add(accumulator, path, shown, totals, error))
			return -1;
	}
	return 0;
}

static bool has_unranked_calls(const struct path *path)
{
	return path->values[METRIC_COUNT] > (path->notes ? path->notes->slowest.count : 0);
}

/* BPF keeps one slowest call for a node. It is shown only in the window that counts that call. */
static int apply_slowest(struct function_tree *tree, size_t index, struct path *path,
			 int64_t unix_offset_nanos, struct error *error)
{
	const struct function_node *node = &tree->records[index].now;
	struct call call = { (int64_t)node->max_start + unix_offset_nanos,
			     (int64_t)node->max_nanos,
			     0,
			     0,
			     node->max_tid,
			     .has_id = false };

	if (!node->max_nanos ||
	    (int64_t)(node->max_start + node->max_nanos) > tree->calls_read_nanos)
		return 0;
	/* Relaxed: if a longer call has ended since the capture, it stays for the next snapshot. */
	__atomic_compare_exchange_n(&tree->nodes[index].max_nanos, &(uint64_t){ node->max_nanos },
				    0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	/* A call that ended while the buckets were being read was counted a snapshot earlier. */
	if (!path || (!tree->records[index].has_new_calls && !has_unranked_calls(path)))
		return 0;
	if (!notes_make(&path->notes, error))
		return -1;
	call_rank(&path->notes->slowest, &call);
	path->values[METRIC_MAX] = fmaxl(path->values[METRIC_MAX], call.duration_nanos);
	return 0;
}

/* A call that began just after the snapshot makes the total seem to fall, so the total is held. */
static uint64_t take_nanos(const struct function_tree *tree, struct node_record *record)
{
	uint64_t nanos = (record->now.time >> FUNCTION_OPEN_BITS) +
			 (record->now.time & OPEN_MASK) * (uint64_t)tree->now_nanos;
	uint64_t delta = (nanos - record->shown.time) & TIME_MASK;

	delta = delta > TIME_MASK / 2 ? 0 : delta;
	record->shown.time += delta;
	return delta;
}

static int apply_path(const struct function_tree *tree, const struct node_record *record,
		      struct accumulator *accumulator, int64_t unix_offset_nanos,
		      struct error *error)
{
	const struct function_node *node = &record->now;
	struct path *path = &accumulator_window(accumulator)->paths[record->path];
	uint64_t open = node->time & OPEN_MASK, died = node->died - record->shown.died;
	uint64_t unbinned = node->unbinned_calls - record->shown.unbinned_calls;
	struct call call = { (int64_t)node->open_since + unix_offset_nanos,
			     tree->now_nanos - (int64_t)node->open_since,
			     0,
			     0,
			     node->open_tid,
			     .has_id = false };
	bool has_age = open == 1 && node->open_since && call.duration_nanos >= 0;

	path->values[METRIC_COUNT] += unbinned;
	path->values[METRIC_OPEN] += open - has_age + died;
	accumulator_keep_levels(accumulator, record->path, (uint32_t)died, 0, 0);
	if (has_age && accumulator_note_open(accumulator, record->path, &call, false, error))
		return -1;
	return accumulator_lose(accumulator, LOSS_HISTOGRAM, unbinned, error);
}

static int apply_node(struct function_tree *tree, size_t index, struct accumulator *accumulator,
		      int64_t unix_offset_nanos, bool baseline, struct error *error)
{
	struct node_record *record = &tree->records[index];
	struct path *path = is_shown(tree, record) && !baseline
				    ? &accumulator_window(accumulator)->paths[record->path]
				    : NULL;
	uint64_t nanos = take_nanos(tree, record), time = record->shown.time;
	double trap_nanos = 0;

	for (int kind = 0; kind < 2 && !baseline && record->now.name != FUNCTION_NAME_CALIBRATION;
	     kind++) {
		double traps = (double)(record->now.traps[kind] - record->shown.traps[kind]);

		tree->load.traps += traps;
		trap_nanos += traps * tree->trap_nanos[kind];
	}
	tree->load.trap_nanos += trap_nanos;
	if (record->state != NODE_THREAD && !accumulator_overhead_is_fixed(accumulator))
		accumulator_add_overhead(accumulator, record->path, trap_nanos);
	if (path)
		path->values[METRIC_TOTAL] += nanos;
	if (apply_slowest(tree, index, path, unix_offset_nanos, error) ||
	    (path && apply_path(tree, record, accumulator, unix_offset_nanos, error)))
		return -1;
	record->shown = record->now;
	record->shown.time = time;
	record->has_new_calls = false;
	return 0;
}

static int apply_losses(struct function_tree *tree, struct accumulator *accumulator, bool baseline,
			struct error *error)
{
	static const enum loss_cause causes[FUNCTION_LOSS_KINDS] = {
		LOSS_PATHS,	 LOSS_DEPTH, LOSS_THREADS,    LOSS_UNBALANCED,
		LOSS_TAIL_CALLS, LOSS_NAMES, LOSS_UNREADABLE, LOSS_UNOPENED
	};

	for (int cause = 0; cause < FUNCTION_LOSS_KINDS; cause++) {
		uint64_t lost =
			SHARED_READ(tree->globals->function_losses[cause]) - tree->losses[cause];

		tree->losses[cause] += lost;
		if (!baseline && accumulator_lose(accumulator, causes[cause], lost, error))
			return -1;
	}
	return 0;
}

static void start_load(struct function_tree *tree)
{
	tree->load_since_nanos = tree->now_nanos;
	tree->load = (struct probe_load){ .cpu_nanos = (double)SHARED_READ(
						  tree->globals->probed_cpu_nanos) };
}

int function_tree_apply(struct function_tree *tree, struct accumulator *accumulator,
			const struct runtime_plan *spans, const struct timebase *timebase,
			bool baseline, struct error *error)
{
	if (baseline)
		start_load(tree);
	tree->records[0].state = NODE_LEFT_OUT;
	tree->unseen = 0;
	for (size_t index = 1; index < tree->count; index++) {
		if (tree->records[index].state == NODE_UNSEEN &&
		    adopt(tree, &tree->records[index], accumulator, spans, error))
			return -1;
		tree->unseen += tree->records[index].state == NODE_UNSEEN;
	}
	if (apply_buckets(tree, accumulator, baseline, error))
		return -1;
	for (size_t index = 0; index < tree->count; index++)
		if (tree->records[index].state != NODE_UNSEEN &&
		    apply_node(tree, index, accumulator, timebase->unix_offset_nanos, baseline,
			       error))
			return -1;
	return apply_losses(tree, accumulator, baseline, error);
}

bool function_tree_is_current(const struct function_tree *tree)
{
	return !tree->unseen && tree->count == nodes_in_use(tree);
}

bool function_tree_is_yet_to_see(const struct function_tree *tree, uint64_t node)
{
	return node && node < FUNCTION_NODES_MAX &&
	       (node >= tree->count || tree->records[node].state == NODE_UNSEEN);
}

uint32_t function_tree_path(const struct function_tree *tree, uint64_t node)
{
	return node < tree->count && tree->records[node].state != NODE_THREAD
		       ? tree->records[node].path
		       : 0;
}

struct probe_load function_tree_take_load(struct function_tree *tree, uint64_t *calls)
{
	struct probe_load load = tree->load;

	load.wall_nanos = (double)(tree->now_nanos - tree->load_since_nanos);
	start_load(tree);
	load.cpu_nanos = tree->load.cpu_nanos - load.cpu_nanos;
	for (size_t index = 1; index < tree->count; index++) {
		struct node_record *record = &tree->records[index];

		if (record->now.source <= tree->names->fixed.count)
			calls[record->now.source] += record->calls_in_load;
		record->calls_in_load = 0;
	}
	return load;
}
