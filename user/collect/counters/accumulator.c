/* SPDX-License-Identifier: MIT */
#include "collect/counters/accumulator.h"

#include "base/array.h"
#include "profile/labels.h"
#include "profile/overhead.h"
#include "profile/walk.h"

#include <math.h>
#include <spanbpf/arena.h>
#include <stdlib.h>

#define CALIBRATION_ROUNDS_MIN 3

static int reserve(struct accumulator *accumulator, size_t paths, struct error *error)
{
	if (array_reserve(accumulator->extras, accumulator->extra_capacity, paths, error) ||
	    array_reserve(accumulator->frame_times, accumulator->frame_capacity, paths, error) ||
	    array_reserve(accumulator->carries, accumulator->carry_capacity, paths, error))
		return -1;
	return array_reserve(accumulator->measured_nanos, accumulator->measured_capacity, paths,
			     error);
}

int accumulator_init(struct accumulator *accumulator, bool every_event, bool per_thread,
		     struct error *error)
{
	*accumulator = (struct accumulator){ .window = profile_new(error),
					     .ledger_count = 1,
					     .every_event = every_event,
					     .per_thread = per_thread };
	if (!accumulator->window ||
	    array_reserve(accumulator->ledgers, accumulator->ledger_capacity, 1, error))
		return -1;
	/* The kernel counts by path alone. */
	accumulator->window->metrics =
		METRICS_USUAL & ~(per_thread ? METRIC_BIT(METRIC_KERNEL_COUNT) : 0);
	accumulator->window->has_histograms = true;
	accumulator->window->window.merged = 1;
	return reserve(accumulator, 1, error);
}

void accumulator_release(struct accumulator *accumulator)
{
	for (size_t index = 0; index < accumulator->extra_capacity; index++)
		words_drop(accumulator->extras[index].spelling);
	profile_free(accumulator->window);
	key_table_release(&accumulator->ledger_by_key);
	key_table_release(&accumulator->thread_paths);
	free(accumulator->ledgers);
	free(accumulator->extras);
	free(accumulator->carries);
	free(accumulator->frame_times);
	free(accumulator->measured_nanos);
	*accumulator = (struct accumulator){ 0 };
}

uint32_t accumulator_child_as(struct accumulator *accumulator, uint32_t parent,
			      struct path_identity identity, struct error *error)
{
	if (reserve(accumulator, accumulator->window->path_count + 1, error))
		return 0;
	return profile_child_as(accumulator->window, parent, identity, error);
}

uint32_t accumulator_child(struct accumulator *accumulator, uint32_t parent, const char *bytes,
			   size_t length, enum path_kind kind, struct error *error)
{
	struct path_identity identity = { bytes, length, kind,
					  accumulator->window->paths[parent].labels };

	return accumulator_child_as(accumulator, parent, identity, error);
}

int accumulator_descend(struct accumulator *accumulator, struct tree_position *place,
			const char *bytes, size_t length, enum name_kind kind, struct error *error)
{
	static const enum path_kind kinds[NAME_KINDS] = {
		[NAME_WAIT] = PATH_WAIT, [NAME_RECORD] = PATH_RECORD
	};
	const char *separator = kind == NAME_LABEL ? memchr(bytes, LABEL_SEPARATOR, length) : NULL;
	struct path_identity identity = { bytes, length, kinds[kind], place->labels };
	char text[NAME_BYTES_MAX + 1];

	if (kind == NAME_FUNCTION && accumulator->namer.name) {
		if (!accumulator->namer.name(accumulator->namer.context,
					     function_of_text(bytes, length), text, sizeof(text)))
			return 0;
		identity.bytes = text;
		identity.length = strlen(text);
	}
	if (separator)
		return labels_set(&place->labels, bytes, (size_t)(separator - bytes), separator + 1,
				  length - (size_t)(separator + 1 - bytes), error);
	place->path = accumulator_child_as(accumulator, place->path, identity, error);
	return place->path ? 0 : -1;
}

int accumulator_spell(struct accumulator *accumulator, uint32_t path, struct words **spelling,
		      struct error *error)
{
	uint32_t line[PROFILE_DEPTH_MAX];
	size_t depth = accumulator->extras[path].spelling
			       ? 0
			       : walk_ancestry(accumulator->window, path, line);
	struct words *words = NULL;

	for (size_t level = 0; level < depth; level++) {
		const char *name = accumulator->window->paths[line[level]].name;

		if (words_append(&words, name, strlen(name), error)) {
			words_drop(words);
			return -1;
		}
	}
	if (depth)
		accumulator->extras[path].spelling = words;
	*spelling = accumulator->extras[path].spelling;
	return 0;
}

int accumulator_note_open(struct accumulator *accumulator, uint32_t path, const struct call *call,
			  bool at_death, struct error *error)
{
	struct notes *notes = notes_make(&accumulator->window->paths[path].notes, error);

	if (!notes)
		return -1;
	accumulator->window->paths[path].values[METRIC_OPEN]++;
	call_rank(&notes->open, call);
	if (at_death) {
		accumulator->extras[path].open_at_death++;
		call_rank(&accumulator->extras[path].open_calls_at_death, call);
	}
	return 0;
}

uint32_t accumulator_ledger(struct accumulator *accumulator, uint64_t key, uint32_t path,
			    struct error *error)
{
	uint32_t index = key_table_find(&accumulator->ledger_by_key, key);

	if (index)
		return index;
	index = (uint32_t)accumulator->ledger_count;
	if (array_reserve(accumulator->ledgers, accumulator->ledger_capacity, index + 1, error) ||
	    key_table_add(&accumulator->ledger_by_key, key, index, error))
		return 0;
	accumulator->ledgers[accumulator->ledger_count++].path = accumulator->per_thread ? 0 : path;
	return index;
}

int accumulator_lose(struct accumulator *accumulator, enum loss_cause cause, uint64_t count,
		     struct error *error)
{
	return profile_add_loss(accumulator->window, loss_name(cause), count, error);
}

void accumulator_set_kernel_base(struct accumulator *accumulator, uint64_t calls_before,
				 const struct kernel_count *after, size_t count)
{
	accumulator->baseline_slack += accumulator->calls_in_traps - calls_before;
	for (size_t index = 0; index < count; index++) {
		accumulator->ledgers[key_table_find(&accumulator->ledger_by_key, after[index].key)]
			.kernel_base += after[index].calls;
		accumulator->baseline_slack += after[index].calls;
	}
}

void accumulator_begin_snapshot(struct accumulator *accumulator)
{
	accumulator->calls_in_traps = 0;
	for (size_t index = 1; index < accumulator->window->path_count; index++) {
		struct path *path = &accumulator->window->paths[index];

		path->values[METRIC_OPEN] = accumulator->extras[index].open_at_death;
		path->values[METRIC_IN_USE] = accumulator->extras[index].in_use_at_death;
		if (path->notes)
			path->notes->open = accumulator->extras[index].open_calls_at_death;
	}
}

static uint64_t surplus(uint64_t amount, uint64_t over)
{
	return (int64_t)(amount - over) > 0 ? amount - over : 0;
}

int accumulator_reconcile(struct accumulator *accumulator, const struct kernel_count *counts,
			  size_t count, struct error *error)
{
	uint64_t missing = 0, extra, mismatch, unreported;

	for (size_t index = 0; index < accumulator->ledger_count; index++)
		accumulator->ledgers[index].kernel = -accumulator->ledgers[index].kernel_base;
	for (size_t index = 0; index < count; index++)
		accumulator->ledgers[key_table_find(&accumulator->ledger_by_key, counts[index].key)]
			.kernel += counts[index].calls;
	extra = surplus(accumulator->ledgers[0].kernel, 0);
	for (size_t index = 1; index < accumulator->ledger_count; index++) {
		struct ledger *ledger = &accumulator->ledgers[index];
		uint64_t since_attach =
			ledger->kernel - (accumulator->every_event ? 0 : ledger->earlier);
		uint64_t gained = surplus(since_attach, ledger->kernel_shown);

		if (ledger->path)
			accumulator->window->paths[ledger->path].values[METRIC_KERNEL_COUNT] +=
				gained;
		ledger->kernel_shown += gained;
		missing += surplus(ledger->owed, ledger->kernel);
		extra += surplus(since_attach, ledger->calls);
		ledger->owed = accumulator->every_event ? ledger->calls : ledger->reported;
	}
	mismatch = surplus(missing, accumulator->owed_slack + accumulator->baseline_slack) +
		   surplus(extra, accumulator->baseline_slack);
	unreported = surplus(mismatch, accumulator->mismatch_reported);
	accumulator->mismatch_reported += unreported;
	accumulator->owed_slack = accumulator->calls_in_traps;
	return accumulator_lose(accumulator, LOSS_KERNEL_MISMATCH, unreported, error);
}

bool accumulator_is_level(const struct accumulator *accumulator)
{
	for (size_t index = 1; index < accumulator->ledger_count; index++)
		if (accumulator->ledgers[index].kernel_shown != accumulator->ledgers[index].calls)
			return false;
	return true;
}

int accumulator_finish_window(struct accumulator *accumulator, struct error *error)
{
	struct calibration *calibration = &accumulator->window->calibration;

	if (accumulator->calibration_rounds >= CALIBRATION_ROUNDS_MIN &&
	    !accumulator->overhead_is_given) {
		double narrow_nanos =
			accumulator->calibration_nanos /
			(double)(accumulator->calibration_rounds * ARENA_CALIBRATION_SPANS);

		calibration->wide_nanos =
			fmax(0, calibration->wide_nanos + narrow_nanos - calibration->narrow_nanos);
		if (calibration->narrow_nanos > 0)
			calibration->untimed_nanos *= narrow_nanos / calibration->narrow_nanos;
		calibration->narrow_nanos = narrow_nanos;
		accumulator->calibration_rounds = 0;
		accumulator->calibration_nanos = 0;
	}
	for (size_t index = 1; accumulator->per_thread && index < accumulator->window->path_count;
	     index++) {
		const struct path *path = &accumulator->window->paths[index];

		if (path->depth == 2 && path->kind != PATH_RECORD)
			accumulator->window->paths[path->parent].values[METRIC_TOTAL] +=
				quantity_round(path->values[METRIC_TOTAL]);
	}
	for (size_t index = 1; index < accumulator->window->path_count; index++)
		accumulator->measured_nanos[index] +=
			(double)accumulator->extras[index].unshown_calls *
			calibration->narrow_nanos;
	if (overhead_subtract(accumulator->window, accumulator->measured_nanos, error))
		return -1;
	if (split_finish(accumulator->window, accumulator->carries, error))
		return -1;
	return accumulator->window->metrics & METRIC_BIT(METRIC_SAMPLES)
		       ? frames_finish(accumulator->window, accumulator->frame_times,
				       accumulator->per_thread, error)
		       : 0;
}

void accumulator_next_window(struct accumulator *accumulator)
{
	profile_clear(accumulator->window);
	accumulator->window->window.index++;
	for (size_t index = 0; index < accumulator->window->path_count; index++) {
		accumulator->measured_nanos[index] = 0;
		accumulator->frame_times[index] = (struct frame_time){ 0 };
		accumulator->extras[index] =
			(struct path_extra){ .spelling = accumulator->extras[index].spelling };
	}
}
