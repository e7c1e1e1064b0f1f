/* SPDX-License-Identifier: MIT */
/* Reads the arenas of a family, and adds their deltas to the accumulator of the plan. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_FAMILY_READING_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_FAMILY_READING_H

#include "collect/runtimes/leased/family_state.h"

/*
 * Brings the lists of arenas and of invited processes up to date. Returns 1 if any has its last
 * counts waiting to be read, 0 if none has, or -1.
 */
int family_scan(struct leased_family *family, struct error *error);
/* Only adds the new arenas to the list. */
int family_find_new(struct leased_family *family, struct error *error);
/* These two follow a scan. A snapshot of what has ended reads only that. */
int family_capture(struct leased_family *family, const struct snapshot *snapshot,
		   struct error *error);
int family_apply(struct leased_family *family, const struct snapshot *snapshot,
		 struct error *error);

/* These do for one family what their namesakes in runtime_set.h describe. */
uint32_t family_path_at(const struct leased_family *family, const struct invitee *invitee,
			uint64_t span_address);
bool family_is_yet_to_see(const struct leased_family *family, const struct invitee *invitee,
			  uint64_t span_address);
uint64_t family_node_address(const struct leased_family *family, uint32_t slot_id, uint64_t node);
bool family_is_current(const struct leased_family *family);

#endif
