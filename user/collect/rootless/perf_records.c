/* SPDX-License-Identifier: MIT */
#include "collect/rootless/perf_records.h"

#include "collect/rootless/perf_samples.h"

void perf_records_forget(struct perf_state *state, struct perf_process *process)
{
	perf_group_drop(process->group);
	sorted_table_remove(&state->processes, process);
}

static struct timed_span span_at(struct perf_state *state, const struct perf_thread *thread,
				 uint64_t nanos)
{
	return span_history_find(&state->history, thread->watched.process.family, thread->own_tid,
				 (int64_t)nanos);
}

static int take_switch(struct perf_state *state, struct perf_thread *thread,
		       const struct perf_record *record, struct error *error)
{
	struct watched_thread *watched = &thread->watched;

	if (record->header->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		absences_begin(thread, span_at(state, thread, record->nanos).address,
			       !(record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT),
			       record->nanos);
		return 0;
	}
	/* A thread whose stack the loader cannot read shows its spans only once it has woken. */
	if (watched->key.address == SPAN_ADDRESS_NONE && watched->absent_since)
		watched->key.address = span_at(state, thread, record->nanos).address;
	return absences_end(&state->absences, thread, record->nanos, error);
}

static int take_sample(struct perf_state *state, const struct perf_thread *thread,
		       const struct perf_counter *counter, const struct perf_record *record,
		       struct error *error)
{
	struct timed_span span = span_at(state, thread, record->nanos);
	struct charge_key key = { span.address, thread->watched.key.pid, 0, 0 };
	struct charges *charges;

	if ((counter->watch & WATCHES_WITH_SAMPLES) && span.address)
		return perf_samples_queue(record,
					  &(struct event){ EVENT_SAMPLE, key.pid, record->tid, 0,
							   key.address, 0, record->nanos },
					  span.mark, &state->watcher->events, error);
	/* The runtime's own faults, as its journal grows, are not the program's. */
	if (counter->watch == WATCH_FAULTS &&
	    span_history_is_in_pool(&state->history, thread->watched.process.family,
				    thread->own_tid, record->body[0]))
		return 0;
	charges = charge_table_at(&state->charges, &key);
	if (charges)
		charges->amounts[counter->charge] += counter->period;
	return 0;
}

/* The body starts with the child's PID. The parent may move as the heir is added. */
static int take_fork(struct perf_state *state, struct perf_process parent,
		     const struct perf_record *record, struct error *error)
{
	uint32_t pid = (uint32_t)record->body[0];
	struct perf_process *heir;

	if (!parent.watched.passes_to_children || sorted_table_find(&state->processes, pid))
		return 0;
	heir = sorted_table_at(&state->processes, pid, error);
	if (!heir)
		return -1;
	*heir = (struct perf_process){ pid, parent.watched, parent.group };
	heir->watched.forked_nanos = record->nanos;
	heir->group->holders++;
	return 0;
}

static bool ends_program(const struct perf_record *record)
{
	return record->header->type == PERF_RECORD_COMM
		       ? record->header->misc & PERF_RECORD_MISC_COMM_EXEC
		       : record->header->type == PERF_RECORD_EXIT && record->pid == record->tid;
}

int perf_records_take(const struct perf_record *record, void *context, struct error *error)
{
	struct perf_state *state = context;
	struct perf_process *process = sorted_table_find(&state->processes, record->pid);
	const struct perf_source *source =
		process && process->group ? sorted_table_find(&process->group->sources, record->id)
					  : NULL;
	uint32_t type = record->header->type;
	struct perf_thread *thread;

	/* The body is an id and a count. */
	if (type == PERF_RECORD_LOST)
		state->charges.lost += record->body[1];
	if (!source || type == PERF_RECORD_LOST)
		return 0;
	if (type == PERF_RECORD_FORK)
		return take_fork(state, *process, record, error);
	thread = absences_thread(&state->absences, record->tid, error);
	if (!thread)
		return -1;
	if (!thread->source || thread->watched.key.pid != process->watched.owner)
		thread->source = source->tid;
	if (thread->source != source->tid)
		return 0;
	thread->watched.process = process->watched;
	thread->watched.key.pid = process->watched.owner;
	thread->has_exited = type == PERF_RECORD_EXIT;
	if (type == PERF_RECORD_SWITCH)
		return take_switch(state, thread, record, error);
	if (type == PERF_RECORD_SAMPLE && source->counter)
		return take_sample(state, thread, source->counter, record, error);
	if (ends_program(record) && process->watched.owner != record->pid) {
		thread->has_exited = true;
		perf_records_forget(state, process);
	}
	return 0;
}
