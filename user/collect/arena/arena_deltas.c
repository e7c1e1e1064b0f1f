/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_deltas.h"

#include "collect/arena/arena_calls.h"
#include "collect/arena/untimed.h"

#include <math.h>

/* How much one node's counters have grown since the last snapshot. */
struct delta {
	uint64_t cycles, calls;
	int top_bucket; /* the highest that grew, or -1 */
};

static double bucket_middle(int bucket)
{
	return (double)(arena_bucket_floor((uint64_t)bucket) +
			arena_bucket_floor((uint64_t)bucket + 1) - 1) /
	       2;
}

/* Returns a bit for each bucket that differs. A branch for each bucket would often mispredict. */
static unsigned int changed_parts(const struct arena_row *last, const struct arena_row *now)
{
	unsigned int parts = 0;

	for (uint32_t part = 0; part < ARENA_ROW_BUCKETS; part++)
		parts |= (unsigned int)(last->calls[part] != now->calls[part]) << part;
	return parts;
}

static int take_row(struct pass *pass, int power, uint32_t row, struct histogram *histogram,
		    struct delta *delta)
{
	struct arena_row *last = &pass->reader->rows[row];
	const struct arena_row *now = &pass->capture->rows[row];

	for (unsigned int left = changed_parts(last, now); left; left &= left - 1) {
		int part = __builtin_ctz(left);
		uint64_t calls = advance(pass, &last->calls[part], now->calls[part]);

		if (!calls)
			continue;
		delta->calls += calls;
		delta->top_bucket = power * (int)ARENA_ROW_BUCKETS + part;
		if (histogram &&
		    histogram_add(histogram,
				  bucket_middle(delta->top_bucket) * pass->nanos_per_cycle,
				  (double)calls, pass->error))
			return -1;
	}
	return 0;
}

static int take_binned_calls(struct pass *pass, const struct node_sample *sample,
			     const struct arena_node *node, struct histogram *histogram,
			     struct delta *delta)
{
	for (uint64_t left = sample->copied_powers; left; left &= left - 1) {
		int power = __builtin_ctzll(left);
		uint32_t row = SHARED_READ(node->rows[power]);

		if (row && row < pass->capture->row_count &&
		    take_row(pass, power, row, histogram, delta))
			return -1;
	}
	return 0;
}

/*
 * A thread can read the clock, stall, and then close its node after a snapshot has already timed
 * the call further. The node's total then seems to fall, so it is held until the node has caught
 * up.
 */
static uint64_t take_cycles(struct pass *pass, struct node_record *record,
			    const struct node_sample *sample)
{
	uint64_t cycles;

	if (sample->blurred) {
		record->needs_base |= pass->snapshot->kind == ARENA_BASELINE;
		return 0;
	}
	if (((record->cycles - sample->cycles) & INT64_MAX) <= DELTA_MAX)
		return 0;
	cycles = advance(pass, &record->cycles, sample->cycles);
	if (!record->needs_base)
		return cycles;
	record->needs_base = false;
	return 0;
}

/*
 * Returns the longest call since the last snapshot. The node's maximum, if it is new, or else its
 * slowest recorded call, is exact if it lies in the highest bucket that grew. Otherwise the result
 * is the bound of that bucket.
 */
static double longest_cycles(struct node_record *record, const struct node_sample *sample,
			     const struct delta *delta, uint64_t slowest_cycles)
{
	double floor, ceiling, longest;

	if (delta->top_bucket < 0)
		return 0;
	floor = (double)arena_bucket_floor((uint64_t)delta->top_bucket);
	ceiling = (double)arena_bucket_floor((uint64_t)delta->top_bucket + 1);
	longest = (double)sample->max_cycles;
	if (sample->max_cycles > record->max_cycles && longest >= floor && longest < ceiling) {
		record->max_cycles = sample->max_cycles;
		return longest;
	}
	if ((double)slowest_cycles >= floor)
		return (double)slowest_cycles;
	if (longest < floor || longest > bucket_middle(delta->top_bucket))
		longest = bucket_middle(delta->top_bucket);
	/* Calls that began since the last snapshot are no longer than all of them together. */
	if (!record->was_open && (double)delta->cycles >= floor &&
	    (double)delta->cycles < (delta->calls == 1 && !sample->open ? ceiling : longest))
		longest = (double)delta->cycles;
	return longest;
}

static int apply_calls(struct pass *pass, struct node_record *record,
		       const struct node_sample *sample, const struct arena_node *node,
		       const struct delta *delta)
{
	struct path *path = &pass->window->paths[record->position.path];
	uint64_t slowest = 0;
	quantity longest;

	if (delta->calls && !notes_make(&path->notes, pass->error))
		return -1;
	if (delta->calls)
		slowest = arena_calls_rank(&path->notes->slowest, node, record->calls, delta->calls,
					   pass->capture, 1 / pass->nanos_per_cycle);
	longest = quantity_round(longest_cycles(record, sample, delta, slowest) *
				 pass->nanos_per_cycle);
	if (slowest && path->notes->slowest.calls[0].duration_nanos > longest)
		longest = path->notes->slowest.calls[0].duration_nanos;
	if (longest > path->values[METRIC_MAX])
		path->values[METRIC_MAX] = longest;
	path->values[METRIC_TOTAL] += (quantity)delta->cycles * pass->nanos_per_cycle;
	path->values[METRIC_COUNT] += delta->calls;
	pass->calls += delta->calls;
	return 0;
}

static int apply_open_call(struct pass *pass, struct node_record *record,
			   const struct node_sample *sample, const struct arena_node *node)
{
	const struct capture *capture = pass->capture;
	uint64_t start = sample->start_cycles;
	struct call call = arena_calls_make(
		capture, 1 / pass->nanos_per_cycle, capture->shards[record->shard].tid, start,
		start < capture->now_cycles ? capture->now_cycles - start : 0);

	record->has_id |= arena_calls_id(node, start, &record->id);
	call.has_id = record->has_id;
	call.id = record->id;
	return accumulator_note_open(pass->accumulator, record->position.path, &call,
				     pass->snapshot->kind == ARENA_LAST, pass->error);
}

/*
 * A gap between a thread's visits belongs to no node. Any path with untimed calls may have had it.
 */
static int apply_untimed(struct pass *pass, uint32_t index, const struct untimed_delta *delta)
{
	const struct node_record *record = &pass->reader->nodes[index];
	const struct grant_sample *sample = &pass->capture->grants[index];
	const struct arena_shard *shard = &pass->capture->shards[record->shard];
	quantity *values = pass->window->paths[record->position.path].values;
	uint64_t gaps = shard->gap_cycles - pass->reader->gap_cycles[record->shard];
	struct call call = arena_calls_make(
		pass->capture, 1 / pass->nanos_per_cycle, shard->tid, sample->since_cycles,
		pass->capture->now_cycles > sample->since_cycles
			? pass->capture->now_cycles - sample->since_cycles
			: 0);

	if (delta->calls || delta->open_cycles)
		pass->window->metrics |= METRICS_SAMPLED;
	values[METRIC_COUNT] += delta->calls;
	values[METRIC_UNTIMED] += delta->calls;
	values[METRIC_TOTAL] +=
		(delta->cycles + (double)delta->open_cycles) * pass->nanos_per_cycle;
	values[METRIC_GAPS] +=
		(double)(delta->open_cycles + (delta->calls && gaps <= DELTA_MAX ? gaps : 0)) *
		pass->nanos_per_cycle;
	if (delta->calls)
		values[METRIC_ERROR] = hypot((double)values[METRIC_ERROR],
					     delta->error_cycles * pass->nanos_per_cycle);
	pass->calls += delta->calls;
	return sample->untimed % 2
		       ? accumulator_note_open(pass->accumulator, record->position.path, &call,
					       pass->snapshot->kind == ARENA_LAST, pass->error)
		       : 0;
}

/*
 * The count comes from the histogram so that the two agree, unless the histogram includes grants.
 */
static int take_calls(struct pass *pass, uint32_t index, const struct arena_node *node,
		      struct histogram *histogram, struct delta *delta,
		      struct untimed_delta *untimed)
{
	struct node_record *record = &pass->reader->nodes[index];
	const struct node_sample *sample = &pass->capture->nodes[index];
	bool has_grants = pass->capture->grants && (pass->capture->grants[index].grants ||
						    pass->capture->grants[index].untimed);
	struct histogram *bins = has_grants ? &pass->reader->bins : histogram;
	uint64_t unbinned = advance(pass, &record->unbinned_calls, sample->unbinned_calls);

	pass->reader->bins.count = 0;
	if (sample->row_copies != record->row_copies &&
	    take_binned_calls(pass, sample, node, bins, delta))
		return -1;
	record->row_copies = sample->row_copies;
	delta->calls += unbinned;
	if (!has_grants)
		return 0;
	*untimed = untimed_advance(&pass->reader->untimed[index], &pass->capture->grants[index],
				   pass->capture->now_cycles);
	pass->corrupt += untimed->is_corrupt;
	delta->calls =
		sample->calls - record->calls <= DELTA_MAX ? sample->calls - record->calls : 0;
	return histogram ? untimed_add_bins(histogram, bins,
					    delta->calls + untimed->calls -
						    (unbinned <= delta->calls ? unbinned : 0),
					    pass->reader->untimed[index].mean_cycles *
						    pass->nanos_per_cycle,
					    pass->error)
			 : 0;
}

static void add_to_ledger(struct pass *pass, const struct node_record *record, uint64_t calls,
			  uint64_t reported)
{
	struct runtime_calls added = { .counted = calls,
				       .reported = reported,
				       .dropped = record->is_mixed ? calls : 0 };

	if (pass->snapshot->kind == ARENA_BASELINE)
		added = (struct runtime_calls){ .earlier = calls - reported };
	if (calls || reported)
		ledger_add_calls(pass->snapshot->ledger, record->ledger_entry, added);
}

static int apply_span(struct pass *pass, struct node_record *record,
		      const struct node_sample *sample, const struct arena_node *node)
{
	uint32_t index = (uint32_t)(record - pass->reader->nodes);
	struct path *path = &pass->window->paths[record->position.path];
	bool baseline = pass->snapshot->kind == ARENA_BASELINE,
	     shown = !baseline && record->state == NODE_PATH && !record->is_mixed;
	struct delta delta = { .cycles = take_cycles(pass, record, sample), .top_bucket = -1 };
	uint64_t reported = advance(pass, &record->reported_calls, sample->reported_calls);
	struct untimed_delta untimed = { 0 };

	if (take_calls(pass, index, node, shown ? &path->histogram : NULL, &delta, &untimed))
		return -1;
	record->calls += delta.calls;
	add_to_ledger(pass, record, delta.calls + untimed.calls, reported);
	if (baseline)
		record->max_cycles = sample->max_cycles;
	else if (record->is_mixed)
		pass->mixed_calls += delta.calls + untimed.calls;
	else if (!shown)
		accumulator_add_hidden_calls(pass->accumulator, record->position.path, delta.calls);
	if (shown && (delta.calls || delta.cycles) &&
	    apply_calls(pass, record, sample, node, &delta))
		return -1;
	if (shown && pass->capture->grants &&
	    (untimed.calls || pass->capture->grants[index].untimed % 2) &&
	    apply_untimed(pass, index, &untimed))
		return -1;
	record->was_open = sample->open;
	return sample->open && shown ? apply_open_call(pass, record, sample, node) : 0;
}

int arena_deltas_apply(struct pass *pass, struct node_record *record,
		       const struct node_sample *sample, const struct arena_node *node)
{
	const struct node_record *parent = &pass->reader->nodes[record->parent];
	uint64_t overhead;

	if (record->readings == sample->readings)
		return 0;
	record->readings = sample->readings;
	overhead = advance(pass, &record->overhead_cycles, sample->overhead_cycles);
	if (overhead && pass->snapshot->kind != ARENA_BASELINE)
		accumulator_add_overhead(pass->accumulator, record->position.path,
					 (double)overhead * pass->nanos_per_cycle);
	record->has_id = parent->has_id;
	record->id = parent->id;
	return record->state != NODE_LABEL ? apply_span(pass, record, sample, node) : 0;
}
