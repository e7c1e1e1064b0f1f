/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/idle_threads.h"

#include "collect/runtimes/leased/naming.h"

#include <spanbpf/charges.h>

#include <stdlib.h>

static void mark_awake(struct invitee *invitee, struct arena_shard *shard, uint64_t cycles)
{
	if (shard->state_changes)
		return;
	shard->state_changes = 1;
	shard->activated_cycles = cycles;
	invitee->asleep--;
}

static int apply_stacks(struct leased_family *family, struct invitee *invitee,
			const struct process_handle *process, enum arena_snapshot_kind kind,
			uint64_t cycles, struct error *error)
{
	struct function_naming naming = { family, invitee->pid };
	const struct arena_snapshot snapshot = { .capture = &invitee->threads,
						 .kind = kind,
						 .cycles_per_nano = family_cycles_per_nano(family),
						 .accumulator = family->plan->accumulator,
						 .namer = family_namer(&naming) };

	invitee->threads.now_cycles = cycles;
	arena_tree_date(&invitee->threads, &family->context->timebase, family_clock(family), cycles,
			invitee->pid);
	return idle_stacks_apply(&invitee->idle, process, &snapshot, error);
}

static uint64_t read_word(const struct process_handle *process, uint64_t address)
{
	uint64_t word;

	return process_read(process, address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

static int add_thread(struct leased_family *family, struct invitee *invitee,
		      const struct process_handle *process, uint32_t stack, struct error *error)
{
	struct arena_shard *shard = &invitee->threads.shards[stack];
	struct thread_identity thread;

	*shard = (struct arena_shard){ .state_changes = 1 };
	if (!family_read_thread(&family->file.header, process, invitee->id, stack, &thread) ||
	    reader_is_in(&family->lease.reader, thread.audience, thread.newest_serial))
		return 0;
	*shard = (struct arena_shard){ .tid = thread.tid,
				       .frames_address = thread.frames_address,
				       .top_address = thread.top_address,
				       .mixes_fibers = thread.mixes_fibers };
	if (invitee->id != family->first_id)
		shard->frames_address += (uint64_t)thread.inherited_depth * FRAME_BYTES;
	if (family->context->watcher)
		invitee->stale_nodes[stack] =
			read_word(process, read_word(process, thread.top_address) - FRAME_BYTES +
						   FRAME_NODE_OFFSET);
	invitee->asleep++;
	if (!accumulator_is_per_thread(family->plan->accumulator))
		return 0;
	invitee->threads.thread_paths[stack] =
		family_thread_path(family, invitee->id, thread.tid, error);
	return invitee->threads.thread_paths[stack] ? 0 : -1;
}

int idle_threads_start(struct leased_family *family, struct invitee *invitee,
		       const struct process_handle *process, uint64_t since_cycles,
		       struct error *error)
{
	uint32_t count = family_read_identity(&family->file.header, process).stacks_used;
	struct capture *threads = &invitee->threads;

	idle_threads_release(invitee);
	if (array_reserve(threads->shards, threads->shard_capacity, count, error) ||
	    array_reserve(threads->thread_paths, threads->thread_path_capacity, count, error) ||
	    array_reserve(invitee->stale_nodes, invitee->stale_capacity, count, error))
		return -1;
	for (; threads->shard_count < count; threads->shard_count++)
		if (add_thread(family, invitee, process, (uint32_t)threads->shard_count, error))
			return -1;
	invitee->needs_reading = invitee->asleep > 0;
	return apply_stacks(family, invitee, process, ARENA_BASELINE, since_cycles, error);
}

void idle_threads_note_arena(struct invitee *invitee, const struct open_slot *slot)
{
	for (size_t stack = 0; invitee->asleep && stack < invitee->threads.shard_count; stack++)
		if (invitee->threads.shards[stack].tid == slot->tid)
			mark_awake(invitee, &invitee->threads.shards[stack],
				   slot->activated_cycles);
}

/* A thread may have woken, or exited, since the pools were last scanned. */
static void find_awake(struct leased_family *family, struct invitee *invitee,
		       const struct process_handle *process, uint64_t cycles)
{
	for (uint32_t stack = 0; stack < invitee->threads.shard_count; stack++) {
		struct arena_shard *shard = &invitee->threads.shards[stack];
		struct thread_identity thread;

		if (shard->state_changes)
			continue;
		if (!family_read_thread(&family->file.header, process, invitee->id, stack,
					&thread)) {
			if (process_has_memory(process))
				mark_awake(invitee, shard, cycles);
		} else if (thread.tid != shard->tid ||
			   reader_is_in(&family->lease.reader, thread.audience,
					thread.newest_serial)) {
			mark_awake(invitee, shard, thread.entered_cycles);
		}
	}
}

int idle_threads_apply(struct leased_family *family, struct invitee *invitee, uint64_t cycles,
		       struct error *error)
{
	struct process_handle borrowed = { .pidfd = -1, .directory = -1, .memory = -1 };
	const struct process_handle *process =
		invitee->tracee ? tracee_process(invitee->tracee) : &borrowed;
	struct error ignored; /* a process that cannot be opened keeps the stacks that it had */
	int result;

	if (!invitee->needs_reading)
		return 0;
	if (!invitee->tracee && !invitee->has_ended && invitee->asleep &&
	    process_open(&borrowed, invitee->pid, &ignored) == 0)
		invitee->has_ended =
			family_read_identity(&family->file.header, &borrowed).id != invitee->id;
	if (!invitee->has_ended && process->memory >= 0)
		find_awake(family, invitee, process, cycles);
	/* Only a tracee's end is noticed at once. */
	if (invitee->has_ended && !invitee->tracee)
		cycles = invitee->alive_cycles > invitee->threads.now_cycles
				 ? invitee->alive_cycles
				 : invitee->threads.now_cycles;
	result = apply_stacks(family, invitee, process,
			      invitee->has_ended ? ARENA_LAST : ARENA_RUNNING, cycles, error);
	invitee->needs_reading = invitee->asleep && !invitee->has_ended;
	process_close(&borrowed);
	return result;
}

bool idle_threads_path_at(const struct invitee *invitee, uint64_t span_address, uint32_t *path)
{
	for (size_t stack = 0; stack < invitee->threads.shard_count; stack++) {
		if (span_address == invitee->stale_nodes[stack] ||
		    span_address - invitee->threads.shards[stack].frames_address <=
			    (uint64_t)PATH_DEPTH_MAX * FRAME_BYTES) {
			*path = idle_stacks_path(&invitee->idle, stack);
			return true;
		}
	}
	return false;
}

void idle_threads_release(struct invitee *invitee)
{
	idle_stacks_release(&invitee->idle);
	capture_release(&invitee->threads);
	free(invitee->stale_nodes);
	invitee->stale_nodes = NULL;
	invitee->stale_capacity = invitee->asleep = 0;
}
