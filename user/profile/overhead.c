/* SPDX-License-Identifier: MIT */
#include "profile/overhead.h"

#include <math.h>
#include <stdlib.h>

#define HIGH_SHARE 0.25L

struct below {
	quantity overhead_nanos;
	quantity net_nanos;
};

static quantity span_nanos(const struct profile *profile, const struct path *path)
{
	/* The runtime times its own work for a record. */
	if (path->kind == PATH_SYSCALL || path->kind == PATH_RECORD)
		return 0;
	return profile->paths[path->parent].span_count > OVERHEAD_NARROW_CHILDREN
		       ? profile->calibration.wide_nanos
		       : profile->calibration.narrow_nanos;
}

/* A span's cost falls half inside its own clock reads and half outside, in its parent. */
static void work_out_net(struct profile *profile, const double *measured_nanos, struct below *below)
{
	for (size_t index = profile->path_count - 1; index > 0; index--) {
		struct path *path = &profile->paths[index];
		quantity own = span_nanos(profile, path) * path->values[METRIC_COUNT];
		quantity inside = below[index].overhead_nanos + measured_nanos[index];
		quantity total = quantity_round(path->values[METRIC_TOTAL]);
		quantity net = quantity_round(total - inside - own / 2);

		path->values[METRIC_TOTAL] = total;
		path->values[METRIC_NET] =
			path->kind == PATH_RECORD
				? 0
				: fminl(fmaxl(net, below[index].net_nanos), total);
		below[path->parent].overhead_nanos += inside + own;
		below[path->parent].net_nanos += path->values[METRIC_NET];
	}
}

/* A busy tree is not read in an instant, so children can outgrow their parent by a little. */
static void fit_children(struct profile *profile, uint32_t parent)
{
	struct path *path = &profile->paths[parent];
	quantity net = path->values[METRIC_NET];
	quantity wanted = 0, given = 0;

	profile_for_each_child(child, profile, parent)
		wanted += profile->paths[child].values[METRIC_NET];
	profile_for_each_child(child, profile, parent) {
		quantity *child_net = &profile->paths[child].values[METRIC_NET];

		if (wanted > net)
			*child_net = floorl(*child_net * net / wanted);
		given += *child_net;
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
