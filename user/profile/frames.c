/* SPDX-License-Identifier: MIT */
#include "profile/frames.h"

#include <math.h>

struct share {
	uint32_t host; /* the nearest path at or above this one that is not a frame */
	/* For a host: first the time of its frames' samples, then the factor to scale them by. */
	double running, blocked;
};

static quantity own(const struct profile *profile, uint32_t index, enum metric metric)
{
	quantity value = path_value(&profile->paths[index], metric);

	profile_for_each_child(child, profile, index)
		value -= path_value(&profile->paths[child], metric);
	return fmaxl(0, value);
}

static void scale_to_fit(const struct profile *profile, uint32_t host, struct share *share)
{
	quantity room = profile->paths[host].values[METRIC_EXCLUSIVE];
	bool has_split = profile->metrics & METRICS_SCHED;
	quantity running = fminl(fminl(share->running, room),
				 has_split ? own(profile, host, METRIC_ON_CPU) : room);
	quantity blocked =
		fminl(fminl(share->blocked, room - running), own(profile, host, METRIC_BLOCKED));

	/* Scale down slightly more, so that rounding cannot take more time than the host has. */
	share->running = share->running > 0 ? (double)(running / share->running) *
						      (running < share->running ? 1 - 1e-12 : 1)
					    : 0;
	share->blocked = share->blocked > 0 ? (double)(blocked / share->blocked) *
						      (blocked < share->blocked ? 1 - 1e-12 : 1)
					    : 0;
}

static void add_time(const struct profile *profile, struct path *path, quantity running,
		     quantity blocked)
{
	path->values[METRIC_TOTAL] += running + blocked;
	path->values[METRIC_NET] += running + blocked;
	if (!(profile->metrics & METRICS_SCHED))
		return;
	*path_column(path, METRIC_ON_CPU) += running;
	*path_column(path, METRIC_BLOCKED) += blocked;
	*path_column(path, METRIC_OFF_CPU) += blocked;
}

static void give(struct profile *profile, uint32_t index, const struct amounts *time,
		 const struct share *share, uint32_t open_depth)
{
	struct path *path = &profile->paths[index], *parent = &profile->paths[path->parent];
	quantity running = floorl((quantity)time->of[AMOUNT_RUNNING] * share->running);
	quantity blocked = floorl((quantity)time->of[AMOUNT_BLOCKED] * share->blocked);

	path->values[METRIC_EXCLUSIVE] = running + blocked;
	add_time(profile, path, running, blocked);
	blocked = path_value(path, METRIC_BLOCKED);
	if (parent->kind != PATH_FRAME && parent->depth > open_depth)
		parent->values[METRIC_EXCLUSIVE] -= path->values[METRIC_NET];
	else if (path->parent)
		add_time(profile, parent, path->values[METRIC_NET] - blocked, blocked);
}

int frames_finish(struct profile *profile, const struct amounts *by_path, uint32_t open_depth,
		  struct error *error)
{
	struct share *shares = calloc(profile->path_count, sizeof(*shares));

	if (!shares)
		return error_no_memory(error);
	for (uint32_t index = 1; index < profile->path_count; index++) {
		const struct path *path = &profile->paths[index];
		uint32_t host = path->kind == PATH_FRAME ? shares[path->parent].host : index;

		shares[index].host = host;
		shares[host].running += by_path[index].of[AMOUNT_RUNNING];
		shares[host].blocked += by_path[index].of[AMOUNT_BLOCKED];
	}
	for (uint32_t index = 0; index < profile->path_count; index++) {
		if (shares[index].host == index && profile->paths[index].depth <= open_depth)
			shares[index].running = shares[index].blocked = 1;
		else if (shares[index].running > 0 || shares[index].blocked > 0)
			scale_to_fit(profile, index, &shares[index]);
	}
	for (uint32_t index = (uint32_t)profile->path_count - 1; index > 0; index--)
		if (profile->paths[index].kind == PATH_FRAME)
			give(profile, index, &by_path[index], &shares[shares[index].host],
			     open_depth);
	free(shares);
	return 0;
}

struct portion {
	uint32_t host;
	double weight, passed; /* for a host: that of all its samples, and of those dealt with */
	quantity whole;
};

/* Rounding the running sum keeps each share whole, and their sum exact. */
static void share_column(struct profile *profile, const struct amounts *by_path, enum amount amount,
			 enum metric metric, struct portion *portions)
{
	for (uint32_t index = 0; index < profile->path_count; index++) {
		const struct path *path = &profile->paths[index];
		uint32_t host = path->kind == PATH_FRAME ? portions[path->parent].host : index;

		portions[index] =
			(struct portion){ .host = host, .whole = path_value(path, metric) };
		portions[host].weight += by_path[index].of[amount];
	}
	for (uint32_t index = 0; index < profile->path_count; index++) {
		struct portion *host = &portions[portions[index].host];
		quantity share;

		if (by_path[index].of[amount] <= 0)
			continue;
		share = -roundl(host->whole * (host->passed / host->weight));
		host->passed += by_path[index].of[amount];
		share += roundl(host->whole * (host->passed / host->weight));
		*path_column(&profile->paths[portions[index].host], metric) -= share;
		*path_column(&profile->paths[index], metric) += share;
	}
}

int frames_share_allocations(struct profile *profile, const struct amounts *by_path,
			     struct error *error)
{
	struct portion *portions = calloc(profile->path_count, sizeof(*portions));

	if (!portions)
		return error_no_memory(error);
	share_column(profile, by_path, AMOUNT_ALLOCATIONS, METRIC_ALLOCATIONS, portions);
	share_column(profile, by_path, AMOUNT_ALLOCATED, METRIC_ALLOCATED, portions);
	free(portions);
	return 0;
}
