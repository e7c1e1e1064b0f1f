/* SPDX-License-Identifier: MIT */
#include "collect/counters/accumulator.h"

#include "base/array.h"
#include "profile/labels.h"
#include "profile/overhead.h"
#include "profile/split.h"
#include "profile/walk.h"

#include <fnmatch.h>
#include <math.h>
#include <spanbpf/arena.h>
#include <stdio.h>
#include <stdlib.h>

#define CALIBRATION_ROUNDS_MIN 3
#define NOT_SAMPLED "[not sampled]"

struct path_extra {
	/* The levels of programs that ended during this window. */
	uint32_t open_at_death;
	uint64_t in_use_at_death, blocks_at_death;
	struct lines *lines_at_death;
	struct call_ranking open_calls_at_death;
	uint64_t hidden_calls;
	struct words *spelling; /* NULL until it is needed */
};

struct accumulator {
	struct profile *window;
	const struct text_list *idle; /* or NULL */
	bool per_thread, overhead_is_fixed, has_patches;
	double detour_nanos;
	/* These four arrays are indexed by path. */
	struct path_extra *extras;
	double *measured_nanos; /* see overhead_subtract */
	struct split_carry *carries;
	struct amounts *sampled;
	size_t extra_capacity, measured_capacity, carry_capacity, sampled_capacity;
	struct key_table thread_paths;
	uint64_t all_calls, hidden_libraries;
	/* Calibration rounds that have not been used yet. */
	uint64_t calibration_rounds;
	double calibration_nanos;
};

static int reserve(struct accumulator *accumulator, size_t paths, struct error *error)
{
	if (array_reserve(accumulator->extras, accumulator->extra_capacity, paths, error) ||
	    array_reserve(accumulator->sampled, accumulator->sampled_capacity, paths, error) ||
	    array_reserve(accumulator->carries, accumulator->carry_capacity, paths, error))
		return -1;
	return array_reserve(accumulator->measured_nanos, accumulator->measured_capacity, paths,
			     error);
}

struct accumulator *accumulator_new(bool per_thread, struct error *error)
{
	struct accumulator *accumulator = calloc(1, sizeof(*accumulator));

	if (!accumulator) {
		(void)error_no_memory(error);
		return NULL;
	}
	accumulator->per_thread = per_thread;
	accumulator->window = profile_new(error);
	if (!accumulator->window || reserve(accumulator, 1, error) ||
	    path_widen(accumulator->window->paths, error)) {
		accumulator_free(accumulator);
		return NULL;
	}
	/* The kernel counts by path, and not by thread. */
	accumulator->window->metrics =
		METRICS_USUAL & ~(per_thread ? METRIC_BIT(METRIC_KERNEL_COUNT) : 0);
	accumulator->window->has_histograms = true;
	accumulator->window->window.merged = 1;
	return accumulator;
}

void accumulator_free(struct accumulator *accumulator)
{
	if (!accumulator)
		return;
	for (size_t index = 0; index < accumulator->extra_capacity; index++) {
		words_drop(accumulator->extras[index].spelling);
		lines_free(accumulator->extras[index].lines_at_death);
	}
	profile_free(accumulator->window);
	key_table_release(&accumulator->thread_paths);
	free(accumulator->extras);
	free(accumulator->carries);
	free(accumulator->sampled);
	free(accumulator->measured_nanos);
	free(accumulator);
}

struct profile *accumulator_window(const struct accumulator *accumulator)
{
	return accumulator->window;
}

bool accumulator_is_per_thread(const struct accumulator *accumulator)
{
	return accumulator->per_thread;
}

struct key_table *accumulator_thread_paths(struct accumulator *accumulator)
{
	return &accumulator->thread_paths;
}

void accumulator_set_idle(struct accumulator *accumulator, const struct text_list *globs)
{
	accumulator->idle = globs->count ? globs : NULL;
}

bool accumulator_is_idle(const struct accumulator *accumulator, const char *bytes, size_t length)
{
	char name[2 * (NAME_BYTES_MAX + 1)];

	if (!accumulator->idle)
		return false;
	snprintf(name, sizeof(name), "%.*s", (int)length, bytes);
	for (size_t index = 0; index < accumulator->idle->count; index++)
		if (fnmatch(accumulator->idle->items[index], name, 0) == 0)
			return true;
	return false;
}

bool accumulator_is_usual_wait(const char *name)
{
	static const char *const waits[] = { "epoll_wait",  "epoll_pwait",  "epoll_pwait2",
					     "poll",	    "ppoll",	    "select",
					     "pselect",	    "accept",	    "accept4",
					     "pause",	    "sigsuspend",   "sigwait",
					     "sigwaitinfo", "sigtimedwait", "aeApiPoll" };

	for (size_t index = 0; index < ARRAY_LENGTH(waits); index++)
		if (strcmp(name, waits[index]) == 0)
			return true;
	return false;
}

uint32_t accumulator_child_as(struct accumulator *accumulator, uint32_t parent,
			      struct path_identity identity, struct error *error)
{
	uint32_t child;

	if (reserve(accumulator, accumulator->window->path_count + 1, error))
		return 0;
	if (identity.kind == PATH_SPAN &&
	    accumulator_is_idle(accumulator, identity.bytes, identity.length))
		identity.kind = PATH_WAIT;
	child = profile_child_as(accumulator->window, parent, identity, error);
	return child && path_widen(&accumulator->window->paths[child], error) == 0 ? child : 0;
}

uint32_t accumulator_child(struct accumulator *accumulator, uint32_t parent, const char *bytes,
			   size_t length, enum path_kind kind, struct error *error)
{
	struct path_identity identity = { bytes, length, kind,
					  accumulator->window->paths[parent].labels, NULL };

	return accumulator_child_as(accumulator, parent, identity, error);
}

int accumulator_descend(struct accumulator *accumulator, struct tree_position *position,
			struct runtime_name name, const struct function_namer *namer,
			struct error *error)
{
	static const enum path_kind kinds[NAME_KINDS] = {
		[NAME_WAIT] = PATH_WAIT, [NAME_RECORD] = PATH_RECORD
	};
	const char *bytes = name.bytes;
	size_t length = name.length;
	const char *separator =
		name.kind == NAME_LABEL ? memchr(bytes, LABEL_SEPARATOR, length) : NULL;
	struct path_identity identity = { bytes, length, kinds[name.kind], position->labels,
					  name.site };
	char text[NAME_BYTES_MAX + 1];

	if (name.kind == NAME_FUNCTION && namer->name) {
		if (!namer->name(namer->context, function_of_text(bytes, length), text,
				 sizeof(text)))
			return 0;
		identity.bytes = text;
		identity.length = strlen(text);
		if (accumulator->has_patches && accumulator_is_usual_wait(text))
			identity.kind = PATH_WAIT;
	}
	if (separator)
		return labels_set(&position->labels, bytes, (size_t)(separator - bytes),
				  separator + 1, length - (size_t)(separator + 1 - bytes), error);
	position->path = accumulator_child_as(accumulator, position->path, identity, error);
	return position->path ? 0 : -1;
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

void accumulator_keep_levels(struct accumulator *accumulator, uint32_t path, uint32_t open_calls,
			     uint64_t in_use_bytes, uint64_t in_use_blocks)
{
	accumulator->extras[path].open_at_death += open_calls;
	accumulator->extras[path].in_use_at_death += in_use_bytes;
	accumulator->extras[path].blocks_at_death += in_use_blocks;
}

int accumulator_lose(struct accumulator *accumulator, enum loss_cause cause, uint64_t count,
		     struct error *error)
{
	return profile_add_loss(accumulator->window, loss_name(cause), count, error);
}

void accumulator_begin_snapshot(struct accumulator *accumulator)
{
	struct error ignored; /* the path has those lines already, so nothing is allocated */

	for (size_t index = 0; index < accumulator->window->path_count; index++) {
		struct path *path = &accumulator->window->paths[index];

		path->values[METRIC_OPEN] = accumulator->extras[index].open_at_death;
		*path_column(path, METRIC_IN_USE) = accumulator->extras[index].in_use_at_death;
		*path_column(path, METRIC_IN_USE_BLOCKS) =
			accumulator->extras[index].blocks_at_death;
		if (path->notes)
			path->notes->open = accumulator->extras[index].open_calls_at_death;
		if (path->lines && (accumulator->window->metrics & METRICS_ALLOC)) {
			lines_scale(path->lines, 1, 0);
			lines_merge(&path->lines, accumulator->extras[index].lines_at_death,
				    &ignored);
		}
	}
}

void accumulator_add_amounts(struct accumulator *accumulator, uint32_t path,
			     const struct amounts *amounts)
{
	amounts_add(&accumulator->sampled[path], amounts, 1);
}

int accumulator_add_line(struct accumulator *accumulator, uint32_t path, enum line_role role,
			 struct source_line line, const struct amounts *amounts, bool at_death,
			 struct error *error)
{
	struct amounts level = { .of[AMOUNT_IN_USE] = amounts->of[AMOUNT_IN_USE] };

	if (lines_add(&accumulator->window->paths[path].lines, role, line, amounts, error))
		return -1;
	return at_death ? lines_add(&accumulator->extras[path].lines_at_death, role, line, &level,
				    error)
			: 0;
}

void accumulator_note_hidden_libraries(struct accumulator *accumulator, uint64_t count)
{
	if (count > accumulator->hidden_libraries)
		accumulator->hidden_libraries = count;
}

void accumulator_count_calls(struct accumulator *accumulator, uint64_t calls)
{
	accumulator->all_calls += calls;
}

uint64_t accumulator_all_calls(const struct accumulator *accumulator)
{
	return accumulator->all_calls;
}

void accumulator_add_overhead(struct accumulator *accumulator, uint32_t path, double nanos)
{
	accumulator->measured_nanos[path] += nanos;
}

void accumulator_add_hidden_calls(struct accumulator *accumulator, uint32_t path, uint64_t calls)
{
	accumulator->extras[path].hidden_calls += calls;
}

void accumulator_add_calibration(struct accumulator *accumulator, uint64_t rounds, double nanos)
{
	accumulator->calibration_rounds += rounds;
	accumulator->calibration_nanos += nanos;
}

void accumulator_fix_overhead(struct accumulator *accumulator, double nanos)
{
	accumulator->overhead_is_fixed = true;
	accumulator->window->calibration.narrow_nanos = nanos;
	accumulator->window->calibration.wide_nanos = nanos;
}

void accumulator_expect_patches(struct accumulator *accumulator, double detour_nanos)
{
	accumulator->has_patches = true;
	accumulator->detour_nanos = detour_nanos;
}

bool accumulator_overhead_is_fixed(const struct accumulator *accumulator)
{
	return accumulator->overhead_is_fixed;
}

/* The threads measure only a narrow span. The loader's other figures move with that one. */
static void use_calibration_rounds(struct accumulator *accumulator)
{
	struct calibration *calibration = &accumulator->window->calibration;
	double narrow_nanos =
		accumulator->calibration_nanos /
			(double)(accumulator->calibration_rounds * ARENA_CALIBRATION_SPANS) +
		accumulator->detour_nanos;

	calibration->wide_nanos =
		fmax(0, calibration->wide_nanos + narrow_nanos - calibration->narrow_nanos);
	if (calibration->narrow_nanos > 0)
		calibration->untimed_nanos *= narrow_nanos / calibration->narrow_nanos;
	calibration->narrow_nanos = narrow_nanos;
	accumulator->calibration_rounds = 0;
	accumulator->calibration_nanos = 0;
}

/* The root can have no values, so what no sample stands for goes to a frame of its own. */
static int finish_allocations(struct accumulator *accumulator, struct error *error)
{
	struct profile *window = accumulator->window;
	uint32_t rest;

	if (!(window->metrics & METRICS_ALLOC))
		return 0;
	if (accumulator_lose(accumulator, LOSS_HIDDEN_ALLOCATIONS, accumulator->hidden_libraries,
			     error) ||
	    frames_share_allocations(window, accumulator->sampled, error))
		return -1;
	if (!path_value(window->paths, METRIC_ALLOCATIONS) &&
	    !path_value(window->paths, METRIC_IN_USE))
		return 0;
	rest = accumulator_child(accumulator, 0, NOT_SAMPLED, strlen(NOT_SAMPLED), PATH_FRAME,
				 error);
	if (!rest || path_add_values(&window->paths[rest], window->paths, error))
		return -1;
	path_zero(window->paths, ~0U);
	return 0;
}

int accumulator_finish_window(struct accumulator *accumulator, struct error *error)
{
	const struct calibration *calibration = &accumulator->window->calibration;

	if (accumulator->calibration_rounds >= CALIBRATION_ROUNDS_MIN &&
	    !accumulator->overhead_is_fixed)
		use_calibration_rounds(accumulator);
	for (size_t index = 1; accumulator->per_thread && index < accumulator->window->path_count;
	     index++) {
		const struct path *path = &accumulator->window->paths[index];

		if (path->depth == 2 && path->kind != PATH_RECORD)
			accumulator->window->paths[path->parent].values[METRIC_TOTAL] +=
				quantity_round(path->values[METRIC_TOTAL]);
	}
	for (size_t index = 1; index < accumulator->window->path_count; index++)
		accumulator->measured_nanos[index] +=
			(double)accumulator->extras[index].hidden_calls * calibration->narrow_nanos;
	split_fit_syscalls(accumulator->window, accumulator->carries);
	if (overhead_subtract(accumulator->window, accumulator->measured_nanos, error))
		return -1;
	if (finish_allocations(accumulator, error) ||
	    split_finish(accumulator->window, accumulator->carries, error))
		return -1;
	return accumulator->window->metrics & METRIC_BIT(METRIC_SAMPLES)
		       ? frames_finish(accumulator->window, accumulator->sampled,
				       accumulator->per_thread, error)
		       : 0;
}

void accumulator_next_window(struct accumulator *accumulator)
{
	profile_clear(accumulator->window);
	accumulator->window->window.index++;
	accumulator->hidden_libraries = 0;
	for (size_t index = 0; index < accumulator->window->path_count; index++) {
		accumulator->measured_nanos[index] = 0;
		accumulator->sampled[index] = (struct amounts){ 0 };
		lines_free(accumulator->extras[index].lines_at_death);
		accumulator->extras[index] =
			(struct path_extra){ .spelling = accumulator->extras[index].spelling };
	}
}
