/* SPDX-License-Identifier: MIT */
/* Turns the growth of one node's counters into its path's calls, times and histogram. */
#include "collect/arena/arena_calls.h"
#include "collect/arena/arena_pass.h"
#include "collect/arena/untimed.h"

#include <math.h>

/* What one node has gained. */
struct gain {
	uint64_t cycles, calls;
	int top_bucket; /* the highest that grew, or -1 */
};

static double bucket_middle(int bucket)
{
	return (double)(arena_bucket_floor((uint64_t)bucket) +
			arena_bucket_floor((uint64_t)bucket + 1) - 1) /
	       2;
}

/* A bit for each bucket that differs. To branch on each of them is to guess wrong. */
static unsigned int changed_parts(const struct arena_row *last, const struct arena_row *now)
{
	unsigned int parts = 0;

	for (uint32_t part = 0; part < ARENA_ROW_BUCKETS; part++)
		parts |= (unsigned int)(last->calls[part] != now->calls[part]) << part;
	return parts;
}

static int gain_row(struct pass *pass, int power, uint32_t row, struct histogram *histogram,
		    struct gain *gain)
{
	struct arena_row *last = &pass->reader->rows[row];
	const struct arena_row *now = &pass->capture->rows[row];

	for (unsigned int left = changed_parts(last, now); left; left &= left - 1) {
		int part = __builtin_ctz(left);
		uint64_t calls = advance(pass, &last->calls[part], now->calls[part]);

		if (!calls)
			continue;
		gain->calls += calls;
		gain->top_bucket = power * (int)ARENA_ROW_BUCKETS + part;
		if (histogram &&
		    histogram_add(histogram,
				  bucket_middle(gain->top_bucket) * pass->nanos_per_cycle,
				  (double)calls, pass->error))
			return -1;
	}
	return 0;
}

static int gain_calls(struct pass *pass, const struct node_sample *sample,
		      const struct arena_node *node, struct histogram *histogram, struct gain *gain)
{
	for (uint64_t left = sample->copied_powers; left; left &= left - 1) {
		int power = __builtin_ctzll(left);
		uint32_t row = SHARED_READ(node->rows[power]);

		if (row && row < pass->capture->row_count &&
		    gain_row(pass, power, row, histogram, gain))
			return -1;
	}
	return 0;
}

/*
 * A thread can read the clock, stall, and close its node after a snapshot has timed it further.
 * The total then seems to fall; it is held until the node has caught up.
 */
static uint64_t gain_cycles(struct pass *pass, struct node_record *record,
			    const struct node_sample *sample)
{
	uint64_t cycles;

	if (sample->blurred) {
		record->needs_base |= pass->kind == SNAPSHOT_BASELINE;
		return 0;
	}
	if (((record->cycles - sample->cycles) & INT64_MAX) <= GAIN_MAX)
		return 0;
	cycles = advance(pass, &record->cycles, sample->cycles);
	if (!record->needs_base)
		return cycles;
	record->needs_base = false;
	return 0;
}

/*
 * The longest call since the last snapshot. The node's own maximum, if it is new, or the slowest
 * call that it kept is exact if it lies in the top bucket that grew; else that bucket bounds it.
 */
static double longest_cycles(struct node_record *record, const struct node_sample *sample,
			     const struct gain *gain, uint64_t slowest_cycles)
{
	double floor, ceiling, longest;

	if (gain->top_bucket < 0)
		return 0;
	floor = (double)arena_bucket_floor((uint64_t)gain->top_bucket);
	ceiling = (double)arena_bucket_floor((uint64_t)gain->top_bucket + 1);
	longest = (double)sample->max_cycles;
	if (sample->max_cycles > record->max_cycles && longest >= floor && longest < ceiling) {
		record->max_cycles = sample->max_cycles;
		return longest;
	}
	if ((double)slowest_cycles >= floor)
		return (double)slowest_cycles;
	if (longest < floor || longest > bucket_middle(gain->top_bucket))
		longest = bucket_middle(gain->top_bucket);
	/* Calls that began since the last snapshot are no longer than all of them together. */
	if (!record->was_open && (double)gain->cycles >= floor &&
	    (double)gain->cycles < (gain->calls == 1 && !sample->open ? ceiling : longest))
		longest = (double)gain->cycles;
	return longest;
}

static int apply_calls(struct pass *pass, struct node_record *record,
		       const struct node_sample *sample, const struct arena_node *node,
		       const struct gain *gain)
{
	struct path *path = &pass->accumulator->window->paths[record->place.path];
	uint64_t slowest = 0;
	quantity longest;

	if (gain->calls && !notes_make(&path->notes, pass->error))
		return -1;
	if (gain->calls)
		slowest = arena_calls_rank(&path->notes->slowest, node, record->calls, gain->calls,
					   pass->capture, 1 / pass->nanos_per_cycle);
	longest = quantity_round(longest_cycles(record, sample, gain, slowest) *
				 pass->nanos_per_cycle);
	if (slowest && path->notes->slowest.calls[0].duration_nanos > longest)
		longest = path->notes->slowest.calls[0].duration_nanos;
	if (longest > path->values[METRIC_MAX])
		path->values[METRIC_MAX] = longest;
	path->values[METRIC_TOTAL] += (quantity)gain->cycles * pass->nanos_per_cycle;
	path->values[METRIC_COUNT] += gain->calls;
	pass->accumulator->all_calls += gain->calls;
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
	return accumulator_note_open(pass->accumulator, record->place.path, &call,
				     pass->kind == SNAPSHOT_LAST, pass->error);
}

/* Gaps belong to no node. Any path of that thread with untimed calls may have had them. */
static int apply_untimed(struct pass *pass, uint32_t index, const struct untimed_gain *gain)
{
	const struct node_record *record = &pass->reader->nodes[index];
	const struct grant_sample *sample = &pass->capture->grants[index];
	const struct arena_shard *shard = &pass->capture->shards[record->shard];
	quantity *values = pass->accumulator->window->paths[record->place.path].values;
	uint64_t gaps = shard->gap_cycles - pass->reader->gap_cycles[record->shard];
	struct call call = arena_calls_make(
		pass->capture, 1 / pass->nanos_per_cycle, shard->tid, sample->since_cycles,
		pass->capture->now_cycles > sample->since_cycles
			? pass->capture->now_cycles - sample->since_cycles
			: 0);

	if (gain->calls || gain->open_cycles)
		pass->accumulator->window->metrics |= METRICS_SAMPLED;
	values[METRIC_COUNT] += gain->calls;
	values[METRIC_UNTIMED] += gain->calls;
	values[METRIC_TOTAL] += (gain->cycles + (double)gain->open_cycles) * pass->nanos_per_cycle;
	values[METRIC_GAPS] +=
		(double)(gain->open_cycles + (gain->calls && gaps <= GAIN_MAX ? gaps : 0)) *
		pass->nanos_per_cycle;
	if (gain->calls)
		values[METRIC_ERROR] = hypot((double)values[METRIC_ERROR],
					     gain->error_cycles * pass->nanos_per_cycle);
	pass->accumulator->all_calls += gain->calls;
	return sample->untimed % 2
		       ? accumulator_note_open(pass->accumulator, record->place.path, &call,
					       pass->kind == SNAPSHOT_LAST, pass->error)
		       : 0;
}

/* The count is the histogram's, so that the two always agree; unless that has grants in it. */
static int gain_all_calls(struct pass *pass, uint32_t index, const struct arena_node *node,
			  struct histogram *histogram, struct gain *gain,
			  struct untimed_gain *untimed)
{
	struct node_record *record = &pass->reader->nodes[index];
	const struct node_sample *sample = &pass->capture->nodes[index];
	bool has_grants = pass->capture->grants && (pass->capture->grants[index].grants ||
						    pass->capture->grants[index].untimed);
	struct histogram *bins = has_grants ? &pass->reader->bins : histogram;
	uint64_t unbinned = advance(pass, &record->unbinned_calls, sample->unbinned_calls);

	pass->reader->bins.count = 0;
	if (sample->row_copies != record->row_copies && gain_calls(pass, sample, node, bins, gain))
		return -1;
	record->row_copies = sample->row_copies;
	gain->calls += unbinned;
	if (!has_grants)
		return 0;
	*untimed = untimed_advance(&pass->reader->untimed[index], &pass->capture->grants[index],
				   pass->capture->now_cycles);
	pass->corrupt += untimed->is_corrupt;
	gain->calls = sample->calls - record->calls <= GAIN_MAX ? sample->calls - record->calls : 0;
	return histogram ? untimed_add_bins(histogram, bins,
					    gain->calls + untimed->calls -
						    (unbinned <= gain->calls ? unbinned : 0),
					    pass->reader->untimed[index].mean_cycles *
						    pass->nanos_per_cycle,
					    pass->error)
			 : 0;
}

static int apply_span(struct pass *pass, struct node_record *record,
		      const struct node_sample *sample, const struct arena_node *node)
{
	uint32_t index = (uint32_t)(record - pass->reader->nodes);
	struct path *path = &pass->accumulator->window->paths[record->place.path];
	struct ledger *ledger = &pass->accumulator->ledgers[record->ledger];
	bool baseline = pass->kind == SNAPSHOT_BASELINE,
	     shown = !baseline && record->state == NODE_PATH && !record->is_mixed;
	struct gain gain = { .cycles = gain_cycles(pass, record, sample), .top_bucket = -1 };
	uint64_t reported = advance(pass, &record->reported_calls, sample->reported_calls);
	struct untimed_gain untimed = { 0 };

	if (gain_all_calls(pass, index, node, shown ? &path->histogram : NULL, &gain, &untimed))
		return -1;
	record->calls += gain.calls;
	if (baseline) {
		ledger->earlier += gain.calls + untimed.calls - reported;
		record->max_cycles = sample->max_cycles;
	} else if (gain.calls || untimed.calls || reported) {
		ledger->calls += gain.calls + untimed.calls;
		ledger->reported += reported;
	}
	if (!baseline && record->is_mixed) {
		ledger->kernel_shown += gain.calls + untimed.calls;
		pass->mixed_calls += gain.calls + untimed.calls;
	} else if (!baseline && !shown) {
		pass->accumulator->extras[record->place.path].unshown_calls += gain.calls;
	}
	if (shown && (gain.calls || gain.cycles) && apply_calls(pass, record, sample, node, &gain))
		return -1;
	if (shown && pass->capture->grants &&
	    (untimed.calls || pass->capture->grants[index].untimed % 2) &&
	    apply_untimed(pass, index, &untimed))
		return -1;
	record->was_open = sample->open;
	return sample->open && shown ? apply_open_call(pass, record, sample, node) : 0;
}

static void apply_allocations(struct pass *pass, struct node_record *record,
			      const struct arena_node *node)
{
	quantity *values = pass->accumulator->window->paths[record->place.path].values;
	uint64_t allocations = advance(pass, &record->allocations, SHARED_READ(node->allocations));
	uint64_t bytes =
		advance(pass, &record->allocated_bytes, SHARED_READ(node->allocated_bytes));
	uint64_t in_use = SHARED_READ(node->in_use_bytes) - record->in_use_base;

	if (pass->kind == SNAPSHOT_BASELINE)
		record->in_use_base += in_use;
	if (pass->kind == SNAPSHOT_BASELINE || record->is_mixed ||
	    record->place.path == record->thread_path)
		return;
	/* It is below its base if blocks from before the baseline have been freed. */
	in_use = in_use <= GAIN_MAX ? in_use : 0;
	values[METRIC_ALLOCATIONS] += allocations;
	values[METRIC_ALLOCATED] += bytes;
	values[METRIC_IN_USE] += in_use;
	if (pass->kind == SNAPSHOT_LAST)
		pass->accumulator->extras[record->place.path].in_use_at_death += in_use;
}

int arena_deltas_apply(struct pass *pass, struct node_record *record,
		       const struct node_sample *sample, const struct arena_node *node)
{
	const struct node_record *parent = &pass->reader->nodes[record->parent];
	uint64_t overhead;

	record->is_mixed = pass->capture->shards[record->shard].mixes_fibers;
	/* Any thread may free a block, at any time. */
	if (pass->accumulator->window->metrics & METRICS_ALLOC)
		apply_allocations(pass, record, node);
	if (record->readings == sample->readings)
		return 0;
	record->readings = sample->readings;
	overhead = advance(pass, &record->overhead_cycles, sample->overhead_cycles);
	if (pass->kind != SNAPSHOT_BASELINE)
		pass->accumulator->measured_nanos[record->place.path] +=
			(double)overhead * pass->nanos_per_cycle;
	record->has_id = parent->has_id;
	record->id = parent->id;
	return record->state != NODE_LABEL ? apply_span(pass, record, sample, node) : 0;
}
