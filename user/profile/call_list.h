/* SPDX-License-Identifier: MIT */
/* All of a profile's single calls together. */
#ifndef SPANBPF_PROFILE_CALL_LIST_H
#define SPANBPF_PROFILE_CALL_LIST_H

#include "profile/profile.h"

/* Steps of slow calls, with each call counting as four more: about 40 MiB. */
#define SLOW_STEPS_MAX 400000

enum call_source {
	CALLS_RECORDED = 1,
	CALLS_SLOWEST = 2, /* but not one that is in the list as recorded */
	CALLS_OPEN = 4,
	CALLS_ALL = 7,
};

struct listed_call {
	const struct call *call;
	const struct slow_call *slow; /* NULL unless it was recorded whole */
	uint32_t path;
	bool open;
};

/* It points into the profile. The longest is first. */
struct call_list {
	struct listed_call *items;
	size_t count, capacity;
};

/* Leaves out hidden paths. The caller frees `items`, even on failure. */
int call_list_build(struct call_list *list, const struct profile *profile, unsigned int sources,
		    struct error *error);
/* Takes out the recorded calls that lie inside another, whose account has them already. */
void call_list_keep_outermost(struct call_list *list, const struct profile *profile);

/* While there are too many slow calls, drops the faster half, as a counted loss. */
int call_list_trim(struct profile *profile, struct error *error);

#endif
