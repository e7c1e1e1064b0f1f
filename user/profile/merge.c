/* SPDX-License-Identifier: MIT */
#include "profile/merge.h"

#include "base/array.h"
#include "profile/call_list.h"

#include <spanbpf/key.h>
#include <stdlib.h>

struct path_level {
	uint32_t path;
	enum metric metric;
	quantity value;
};

/*
 * Levels (see METRIC_LEVEL) and open calls do not add up over time. So the merger keeps them from
 * each process's latest window only, and adds them across processes when the sum is asked for.
 */
struct process_levels {
	int64_t start_unix_nanos;
	struct path_level *levels;
	size_t count, capacity;
	struct open_calls {
		uint32_t path;
		struct call_ranking ranking;
	} * open;
	size_t open_count, open_capacity;
	struct path_lines {
		uint32_t path;
		struct lines *lines; /* only their levels are not 0 */
	} * lines;
	size_t lines_count, lines_capacity;
};

struct interval {
	int64_t start, end;
};

struct merger {
	struct profile *sum;
	size_t added, calibrations;
	uint32_t *sum_indexes;
	size_t sum_index_capacity;
	KEYED_ARRAY(struct process_levels) processes;
	struct interval *intervals;
	size_t interval_count, interval_capacity;
	int64_t end_unix_nanos;
};

struct merger *merger_new(struct error *error)
{
	struct merger *merger = calloc(1, sizeof(*merger));

	if (!merger) {
		(void)error_no_memory(error);
		return NULL;
	}
	merger->sum = profile_new(error);
	if (merger->sum)
		return merger;
	free(merger);
	return NULL;
}

static void forget_lines(struct process_levels *process)
{
	while (process->lines_count)
		lines_free(process->lines[--process->lines_count].lines);
}

void merger_free(struct merger *merger)
{
	if (!merger)
		return;
	for (size_t index = 0; index < merger->processes.count; index++) {
		forget_lines(&merger->processes.items[index]);
		free(merger->processes.items[index].lines);
		free(merger->processes.items[index].levels);
		free(merger->processes.items[index].open);
	}
	keyed_array_release(&merger->processes);
	profile_free(merger->sum);
	free(merger->intervals);
	free(merger->sum_indexes);
	free(merger);
}

static int add_interval(struct merger *merger, const struct window *window, struct error *error)
{
	struct interval interval = { window->start_unix_nanos, 0 };
	size_t count = merger->interval_count;

	if (window_end(window) > merger->end_unix_nanos)
		merger->end_unix_nanos = window_end(window);
	if (__builtin_add_overflow(interval.start, window->duration_nanos, &interval.end))
		interval.end = INT64_MAX;
	if (count && interval.start == merger->intervals[count - 1].end) {
		merger->intervals[count - 1].end = interval.end;
		return 0;
	}
	if (array_reserve(merger->intervals, merger->interval_capacity, merger->interval_count + 1,
			  error))
		return -1;
	merger->intervals[merger->interval_count++] = interval;
	return 0;
}

static void average_calibration(struct merger *merger, const struct calibration *next)
{
	struct calibration *mean = &merger->sum->calibration;
	double share;

	if (next->cycles_per_second <= 0)
		return;
	share = 1.0 / (double)++merger->calibrations;
	mean->cycles_per_second += (next->cycles_per_second - mean->cycles_per_second) * share;
	mean->narrow_nanos += (next->narrow_nanos - mean->narrow_nanos) * share;
	mean->wide_nanos += (next->wide_nanos - mean->wide_nanos) * share;
	mean->trap_nanos += (next->trap_nanos - mean->trap_nanos) * share;
	if (next->untimed_nanos > 0)
		mean->untimed_nanos += (next->untimed_nanos - mean->untimed_nanos) *
				       (mean->untimed_nanos > 0 ? share : 1);
}

static int add_metadata(struct merger *merger, const struct profile *window, struct error *error)
{
	struct profile *sum = merger->sum;

	if (merger->added++ == 0) {
		sum->pid = window->pid;
		sum->window.index = window->window.index;
		sum->divisor = window->divisor;
		if (profile_set_command(sum, window->command, error))
			return -1;
	}
	if (sum->divisor != window->divisor)
		return error_set(
			error,
			"profiles that were normalized differently cannot be added; merge the originals, then use -n");
	if (sum->pid != window->pid)
		sum->pid = 0;
	if (sum->command && (!window->command || strcmp(sum->command, window->command) != 0))
		profile_set_command(sum, NULL, error);
	/* The kernel's count of only some windows would seem to disagree with the whole count. */
	if (merger->added > 1 &&
	    !(sum->metrics & window->metrics & METRIC_BIT(METRIC_KERNEL_COUNT)))
		sum->metrics = (sum->metrics | window->metrics) & ~METRIC_BIT(METRIC_KERNEL_COUNT);
	else
		sum->metrics |= window->metrics;
	sum->waits_nanos += window->waits_nanos;
	sum->has_histograms |= window->has_histograms;
	sum->has_findings |= window->has_findings;
	sum->has_only_marked_waits |= window->has_only_marked_waits;
	sum->window.merged += window->window.merged;
	average_calibration(merger, &window->calibration);
	for (size_t index = 0; index < window->loss_count; index++)
		if (profile_add_loss(sum, window->losses[index].cause, window->losses[index].count,
				     error))
			return -1;
	if (profile_add_modules_of(sum, window, error))
		return -1;
	return window->window.merged ? add_interval(merger, &window->window, error) : 0;
}

static int keep_line_levels(struct process_levels *process, const struct path *path,
			    uint32_t sum_index, struct error *error)
{
	struct path_lines *kept;

	if (array_reserve(process->lines, process->lines_capacity, process->lines_count + 1, error))
		return -1;
	kept = &process->lines[process->lines_count++];
	*kept = (struct path_lines){ sum_index, NULL };
	if (lines_merge(&kept->lines, path->lines, error))
		return -1;
	lines_scale(kept->lines, 0, 1);
	return 0;
}

static int keep_path_levels(struct process_levels *process, const struct path *path,
			    uint32_t sum_index, struct error *error)
{
	if (path->lines && path_value(path, METRIC_IN_USE) > 0 &&
	    keep_line_levels(process, path, sum_index, error))
		return -1;
	for (int metric = 0; metric < path_width(path); metric++) {
		if (metrics[metric].kind != METRIC_LEVEL || path_value(path, metric) == 0)
			continue;
		if (array_reserve(process->levels, process->capacity, process->count + 1, error))
			return -1;
		process->levels[process->count++] =
			(struct path_level){ sum_index, metric, path_value(path, metric) };
	}
	if (!path->notes || !path->notes->open.count)
		return 0;
	if (array_reserve(process->open, process->open_capacity, process->open_count + 1, error))
		return -1;
	process->open[process->open_count++] = (struct open_calls){ sum_index, path->notes->open };
	return 0;
}

static int keep_levels(struct merger *merger, const struct profile *window, struct error *error)
{
	const char *command = window->command ? window->command : "";
	uint64_t key = path_key((uint64_t)window->pid, name_hash(command, strlen(command)));
	struct process_levels *process = keyed_array_at(&merger->processes, key, error);

	if (!process)
		return -1;
	if (window->window.start_unix_nanos < process->start_unix_nanos)
		return 0;
	process->start_unix_nanos = window->window.start_unix_nanos;
	process->count = process->open_count = 0;
	forget_lines(process);
	for (size_t index = 1; index < window->path_count; index++)
		if (merger->sum_indexes[index] &&
		    keep_path_levels(process, &window->paths[index], merger->sum_indexes[index],
				     error))
			return -1;
	return 0;
}

int merger_add(struct merger *merger, const struct profile *window, const uint32_t **sum_indexes,
	       struct error *error)
{
	bool has_slow_calls = false;

	if (add_metadata(merger, window, error) ||
	    array_reserve(merger->sum_indexes, merger->sum_index_capacity, window->path_count,
			  error))
		return -1;
	for (size_t index = 1; index < window->path_count; index++) {
		const struct path *path = &window->paths[index];
		uint32_t sum_index = 0;

		if (!path->hidden) {
			/* The windows of one program mostly list their paths in the same order. */
			sum_index = profile_child_at(merger->sum, merger->sum_indexes[path->parent],
						     path_identity(path),
						     merger->sum_indexes[index - 1] + 1, error);
			if (!sum_index || path_add(&merger->sum->paths[sum_index], path, error))
				return -1;
		}
		merger->sum_indexes[index] = sum_index;
		has_slow_calls |= path->notes && path->notes->slow_count;
	}
	if (has_slow_calls && call_list_trim(merger->sum, SLOW_STEPS_MAX, error))
		return -1;
	if (sum_indexes)
		*sum_indexes = merger->sum_indexes;
	return keep_levels(merger, window, error);
}

static void move_paths(struct profile *into, const struct profile *from)
{
	into->paths = from->paths;
	into->path_count = from->path_count;
	into->path_capacity = from->path_capacity;
	into->by_key = from->by_key;
	into->sources = from->sources;
}

bool merger_is_empty(const struct merger *merger)
{
	return merger->sum->path_count <= 1;
}

int merger_take(struct merger *merger, struct profile *window, struct error *error)
{
	struct profile *sum = merger->sum;
	struct profile empty;

	if (!merger_is_empty(merger))
		return merger_add(merger, window, NULL, error);
	if (add_metadata(merger, window, error) ||
	    array_reserve(merger->sum_indexes, merger->sum_index_capacity, window->path_count,
			  error))
		return -1;
	for (uint32_t index = 0; index < window->path_count; index++)
		merger->sum_indexes[index] = index;
	if (keep_levels(merger, window, error))
		return -1;
	empty = *sum;
	move_paths(sum, window);
	move_paths(window, &empty);
	return 0;
}

static int compare_starts(const void *first, const void *second)
{
	const struct interval *left = first, *right = second;

	return (left->start > right->start) - (left->start < right->start);
}

static void settle_window(struct merger *merger)
{
	struct window *window = &merger->sum->window;
	int64_t covered_to;

	if (!merger->interval_count)
		return;
	qsort(merger->intervals, merger->interval_count, sizeof(struct interval), compare_starts);
	window->duration_nanos = 0;
	window->start_unix_nanos = covered_to = merger->intervals[0].start;
	for (size_t index = 0; index < merger->interval_count; index++) {
		const struct interval *interval = &merger->intervals[index];

		if (interval->end <= covered_to)
			continue;
		window->duration_nanos +=
			interval->end -
			(interval->start > covered_to ? interval->start : covered_to);
		covered_to = interval->end;
	}
	window->gap_nanos =
		merger->end_unix_nanos - window->start_unix_nanos - window->duration_nanos;
}

static void settle_levels(struct merger *merger)
{
	struct path *paths = merger->sum->paths;
	struct error ignored; /* the sum has each of the lines already */

	for (size_t index = 0; index < merger->sum->path_count; index++) {
		path_zero(&paths[index], METRICS_LEVELS);
		lines_scale(paths[index].lines, 1, 0);
		if (paths[index].notes)
			paths[index].notes->open.count = 0;
	}
	for (size_t index = 0; index < merger->processes.count; index++) {
		const struct process_levels *process = &merger->processes.items[index];

		for (size_t each = 0; each < process->lines_count; each++)
			lines_merge(&paths[process->lines[each].path].lines,
				    process->lines[each].lines, &ignored);
		for (const struct open_calls *open = process->open;
		     open != NULL && open < process->open + process->open_count; open++)
			for (size_t call = 0; paths[open->path].notes && call < open->ranking.count;
			     call++)
				call_rank(&paths[open->path].notes->open,
					  &open->ranking.calls[call]);
		for (const struct path_level *level = process->levels;
		     level != NULL && level < process->levels + process->count; level++)
			*path_column(&paths[level->path], level->metric) += level->value;
	}
}

struct profile *merger_sum(struct merger *merger)
{
	settle_window(merger);
	settle_levels(merger);
	return merger->sum;
}

struct profile *merger_finish(struct merger *merger)
{
	struct profile *sum = merger_sum(merger);

	merger->sum = NULL;
	return sum;
}
