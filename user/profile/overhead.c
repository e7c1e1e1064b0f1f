/* SPDX-License-Identifier: MIT */
#include "profile/overhead.h"

#include "profile/estimate.h"

#include <math.h>
#include <stdlib.h>

#define HIGH_SHARE 0.25L
/*
 * An untimed call reads no clock, so the CPU can overlap its counting with the program's work.
 * Counting then adds between a third of its calibrated cost (beside a chain of dependent
 * instructions) and nearly all of it. Subtracting this share errs about equally in both cases.
 */
#define UNTIMED_SHARE 0.57L

/* Sums over the descendants of a path. */
struct below {
	quantity overhead_nanos;
	quantity net_nanos; /* of the children that are not estimates */
	quantity off_cpu_nanos;
};

static quantity span_nanos(const struct profile *profile, const struct path *path)
{
	/* A system call is not a span, and the runtime measures the cost of a record directly. */
	if (path->kind == PATH_SYSCALL || path->kind == PATH_RECORD)
		return 0;
	return profile->paths[path->parent].span_count > OVERHEAD_NARROW_CHILDREN
		       ? profile->calibration.wide_nanos
		       : profile->calibration.narrow_nanos;
}

/* Half of a span's cost falls between its two clock reads. The other half falls in its parent. */
static void work_out_net(struct profile *profile, const double *measured_nanos, struct below *below)
{
	for (size_t index = profile->path_count - 1; index > 0; index--) {
		struct path *path = &profile->paths[index];
		quantity untimed = path->values[METRIC_UNTIMED], each = span_nanos(profile, path);
		quantity untimed_each = UNTIMED_SHARE * profile->calibration.untimed_nanos;
		quantity own =
			each * (path->values[METRIC_COUNT] - untimed) + untimed_each * untimed;
		quantity inside = below[index].overhead_nanos + measured_nanos[index];
		quantity off_cpu = below[index].off_cpu_nanos + path_value(path, METRIC_BLOCKED) +
				   path_value(path, METRIC_RUN_QUEUE);
		/*
		 * An estimated total was scaled up from timed calls, so it includes clock reads
		 * that the untimed calls never made. Remove those, but keep at least the time off
		 * the CPU, which the kernel measured exactly.
		 */
		quantity total =
			quantity_round(!untimed ? path->values[METRIC_TOTAL]
						: fmaxl(path->values[METRIC_TOTAL] -
								untimed * (each - untimed_each) / 2,
							fmaxl(off_cpu, below[index].net_nanos)));
		quantity net = quantity_round(total - inside - own / 2);

		path->values[METRIC_TOTAL] = total;
		path->values[METRIC_NET] =
			path->kind == PATH_RECORD
				? 0
				: fminl(fmaxl(net, below[index].net_nanos), total);
		below[path->parent].overhead_nanos += inside + own;
		below[path->parent].net_nanos +=
			path_is_sampled(path) ? 0 : path->values[METRIC_NET];
		below[path->parent].off_cpu_nanos += off_cpu;
		path->values[METRIC_ERROR] = quantity_round(path->values[METRIC_ERROR]);
		path->values[METRIC_GAPS] = quantity_round(path->values[METRIC_GAPS]);
	}
}

/*
 * Children can add up to more than their parent: slightly because a busy tree is not read in one
 * instant, and by more if they are estimates. Scale them down to fit. Estimated children shrink
 * first, since the parent's time, measured with few clock reads inside it, is the more accurate.
 */
static void fit_children(struct profile *profile, uint32_t parent)
{
	struct path *path = &profile->paths[parent];
	quantity net = path->values[METRIC_NET], wanted[2] = { 0 }, room[2], given = 0;

	profile_for_each_child(child, profile, parent)
		wanted[path_is_sampled(&profile->paths[child])] +=
			profile->paths[child].values[METRIC_NET];
	room[false] = net;
	room[true] = fmaxl(0, net - wanted[false]);
	profile_for_each_child(child, profile, parent) {
		quantity *values = profile->paths[child].values;
		bool is_sampled = path_is_sampled(&profile->paths[child]);

		if (wanted[is_sampled] > room[is_sampled]) {
			quantity excess =
				values[METRIC_NET] -
				floorl(values[METRIC_NET] * room[is_sampled] / wanted[is_sampled]);

			values[METRIC_NET] -= excess;
			values[METRIC_TOTAL] -= is_sampled ? excess : 0;
		}
		given += values[METRIC_NET];
	}
	path->values[METRIC_EXCLUSIVE] = net - given;
}

int overhead_subtract(struct profile *profile, const double *measured_nanos, struct error *error)
{
	struct below *below = calloc(profile->path_count, sizeof(*below));

	if (!below)
		return error_no_memory(error);
	work_out_net(profile, measured_nanos, below);
	free(below);
	for (uint32_t index = 1; index < profile->path_count; index++)
		fit_children(profile, index);
	return 0;
}

bool overhead_is_high(const struct path *path)
{
	return path->values[METRIC_TOTAL] - path_call_nanos(path) >
	       HIGH_SHARE * path->values[METRIC_TOTAL];
}
