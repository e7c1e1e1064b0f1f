/* SPDX-License-Identifier: MIT */
#include "collect/pools/slot_reading.h"

/*
 * The calls that were open at a death are timed up to the exit. If the process did not call exit,
 * they are timed up to the last sign of life, unless the death of a tracee has just woken the
 * loader.
 */
static uint64_t moment_of(const struct open_slot *slot, uint64_t now_cycles)
{
	uint64_t exit_cycles =
		SHARED_READ(((const struct arena_header *)slot->view.memory)->exit_cycles);
	uint64_t cycles = SHARED_READ(slot->shared->seen_cycles);

	if (!slot->has_died)
		return now_cycles;
	if (exit_cycles >= slot->activated_cycles)
		cycles = exit_cycles;
	else if (slot->is_of_tracee)
		cycles = now_cycles;
	else if (cycles < slot->alive_cycles)
		cycles = slot->alive_cycles;
	return cycles < now_cycles ? cycles : now_cycles;
}

int slot_capture(struct open_slot *slot, const struct slot_reading *reading, struct error *error)
{
	uint64_t cycles = moment_of(slot, reading->now_cycles);

	arena_tree_date(&slot->tree.capture, reading->timebase, reading->clock, cycles,
			(pid_t)slot->pid);
	return capture_take(&slot->tree.capture, &slot->view, cycles, error);
}

/* An arena times the spans that were open when its thread came only from that moment. */
static void add_earlier_time(struct open_slot *slot, const struct slot_reading *reading)
{
	struct profile *window = accumulator_window(reading->accumulator);
	uint32_t node = SHARED_READ(slot->shared->first_open_node);
	uint64_t cycles = slot->activated_cycles - reading->blind_since_cycles;

	if (!node || node >= arena_reader_nodes_known(slot->tree.reader))
		return;
	slot->has_earlier_time = true;
	if (!(SHARED_READ(slot->shared->newcomers) >> reading->reader->index & 1) ||
	    cycles > reading->now_cycles - reading->blind_since_cycles)
		return;
	for (uint32_t path = arena_reader_path(slot->tree.reader, node);
	     path && path != slot->tree.capture.thread_paths[0]; path = window->paths[path].parent)
		window->paths[path].values[METRIC_TOTAL] +=
			(quantity)cycles / reading->timebase->cycles_per_nano[reading->clock];
}

int slot_apply(struct open_slot *slot, const struct slot_reading *reading, struct ledger *ledger,
	       struct function_namer namer, struct error *error)
{
	const struct arena_snapshot arena = {
		.view = &slot->view,
		.capture = &slot->tree.capture,
		.kind = slot->is_final ? ARENA_LAST : ARENA_RUNNING,
		.hides_inherited = slot->process_id != reading->first_id,
		.cycles_per_nano = reading->timebase->cycles_per_nano[reading->clock],
		.accumulator = reading->accumulator,
		.ledger = ledger,
		.namer = namer,
	};

	if (arena_reader_apply(slot->tree.reader, &arena, error))
		return -1;
	if (reading->blind_since_cycles && !slot->has_earlier_time)
		add_earlier_time(slot, reading);
	slot->is_spent = slot->is_final;
	if (slot->is_spent)
		capture_release(&slot->tree.capture);
	return 0;
}

int pool_apply_losses(struct pool *pool, struct accumulator *accumulator, struct error *error)
{
	if (accumulator_lose(accumulator, LOSS_THREADS, pool_take_untimed_calls(pool), error) ||
	    accumulator_lose(accumulator, LOSS_CORRUPT_ARENA, pool->damaged_slots, error))
		return -1;
	pool->damaged_slots = 0;
	return 0;
}
