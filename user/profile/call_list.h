/* SPDX-License-Identifier: MIT */
/* Gathers the single calls (see calls.h) of all of a profile's paths into one sorted list. */
#ifndef SPANBPF_PROFILE_CALL_LIST_H
#define SPANBPF_PROFILE_CALL_LIST_H

#include "profile/profile.h"

/* The most steps that a profile's slow calls may have, about 40 MiB. Each call counts as four. */
#define SLOW_STEPS_MAX 400000

enum call_list_kind {
	CALLS_RECORDED = 1,
	CALLS_SLOWEST = 2, /* with CALLS_RECORDED, a call that is both is listed once */
	CALLS_OPEN = 4,
	CALLS_ALL = 7,
};

struct listed_call {
	const struct call *call;
	const struct slow_call *slow; /* NULL unless --slow or --why recorded the call's steps */
	uint32_t path;
	bool open;
};

/*
 * Sorted by duration, longest first. The items point into the profile, which must outlive the list.
 */
struct call_list {
	struct listed_call *items;
	size_t count, capacity;
};

/* True if one of a path's slowest calls is also among its recorded ones. */
bool call_is_recorded(const struct notes *notes, const struct call *call);

/* Leaves out hidden paths. The caller frees `items`, even on failure. */
int call_list_build(struct call_list *list, const struct profile *profile, unsigned int kinds,
		    struct error *error);
/* Removes each recorded call that ran inside another, since the outer call's steps include it. */
void call_list_keep_outermost(struct call_list *list, const struct profile *profile);
/*
 * Cuts the list to `most` calls. Each path keeps its longest, up to an equal share, so that the
 * calls of one path cannot crowd out another's.
 */
int call_list_limit(struct call_list *list, const struct profile *profile, size_t most,
		    struct error *error);

/* Drops half of the slow calls until they have at most that many steps, and counts the loss. */
int call_list_trim(struct profile *profile, size_t steps_max, struct error *error);

#endif
