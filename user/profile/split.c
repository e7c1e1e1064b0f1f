/* SPDX-License-Identifier: MIT */
#include "profile/split.h"

#include <math.h>

static quantity fit(quantity amount, quantity room, double *carry)
{
	quantity wanted = amount + *carry, given = fminl(wanted, room);

	*carry = (double)(wanted - given);
	return given;
}

/*
 * The kernel's maps and the arena are read a moment apart, so the time off the CPU can slightly
 * exceed the total. The excess is carried over.
 */
static void split_total(struct path *path, struct split_carry *carry)
{
	quantity total = path->values[METRIC_TOTAL];
	quantity blocked = fit(path_value(path, METRIC_BLOCKED), total, &carry->blocked_nanos);
	quantity queued =
		fit(path_value(path, METRIC_RUN_QUEUE), total - blocked, &carry->run_queue_nanos);

	*path_column(path, METRIC_BLOCKED) = blocked;
	*path_column(path, METRIC_RUN_QUEUE) = queued;
	*path_column(path, METRIC_OFF_CPU) = blocked + queued;
	*path_column(path, METRIC_ON_CPU) = total - (blocked + queued);
}

/* An estimated total is no bound on what the kernel has timed in full. */
void split_fit_syscalls(struct profile *profile, struct split_carry *carries_by_path)
{
	for (uint32_t index = 1; index < profile->path_count; index++) {
		quantity room = profile->paths[index].values[METRIC_TOTAL];

		if (profile->paths[index].values[METRIC_UNTIMED] > 0)
			continue;
		profile_for_each_child(child, profile, index) {
			quantity *values = profile->paths[child].values;

			if (profile->paths[child].kind != PATH_SYSCALL)
				continue;
			values[METRIC_TOTAL] = fit(values[METRIC_TOTAL], floorl(room),
						   &carries_by_path[child].syscall_nanos);
			room -= values[METRIC_TOTAL];
		}
	}
}

/* Adds `factor` times a path's amounts to its parent's. */
static int pass_up(struct profile *profile, size_t index, unsigned int columns, int factor,
		   struct error *error)
{
	const struct path *path = &profile->paths[index];
	struct path *parent = &profile->paths[path->parent];

	if (!path->parent || path->kind == PATH_RECORD)
		return 0;
	if (path->optional && path_widen(parent, error))
		return -1;
	for (int metric = 0; metric < path_width(path); metric++)
		if (columns & METRIC_BIT(metric))
			*path_column(parent, metric) += factor * path_value(path, metric);
	if (!path->notes || !path->notes->blocked_by.count)
		return 0;
	if (!notes_make(&parent->notes, error))
		return -1;
	return blame_merge(&parent->notes->blocked_by, &path->notes->blocked_by, factor, error);
}

int split_finish(struct profile *profile, struct split_carry *carries_by_path, struct error *error)
{
	for (size_t index = profile->path_count - 1;
	     (profile->metrics & METRICS_OPTIONAL) && index > 0; index--) {
		if ((profile->metrics & METRICS_SCHED) && profile->paths[index].kind != PATH_RECORD)
			split_total(&profile->paths[index], &carries_by_path[index]);
		if (pass_up(profile, index, METRICS_OPTIONAL, 1, error))
			return -1;
	}
	return 0;
}

int split_to_own(struct profile *profile, struct error *error)
{
	for (size_t index = 1; index < profile->path_count; index++)
		if (pass_up(profile, index, METRICS_INCLUSIVE, -1, error))
			return -1;
	return 0;
}

int split_to_inclusive(struct profile *profile, struct error *error)
{
	for (size_t index = profile->path_count - 1; index > 0; index--) {
		struct path *path = &profile->paths[index];

		for (int metric = 0; metric < path_width(path); metric++)
			if (path_value(path, metric) < 0 && !metrics[metric].may_be_negative)
				*path_column(path, metric) = 0;
		if (pass_up(profile, index, METRICS_INCLUSIVE, 1, error))
			return -1;
	}
	return 0;
}
