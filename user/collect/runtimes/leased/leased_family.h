/* SPDX-License-Identifier: MIT */
/*
 * The processes that share one table of leases, which are a program and the children that it has
 * forked. The loader turns them on with one lease, and checks their counts through one link.
 */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_LEASED_FAMILY_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_LEASED_FAMILY_H

#include "collect/runtimes/leased/family_reading.h"
#include "collect/runtimes/leased/invitees.h"

/* Takes a lease in the tracee's family, which turns nothing on yet. Returns NULL on failure. */
struct leased_family *family_lease(struct session_context *context, const struct runtime_plan *plan,
				   struct tracee *tracee, struct error *error);
void family_free_lease(struct leased_family *family);

/* Adds a tracee of the family, which the caller then invites. Returns NULL on failure. */
struct invitee *family_add_tracee(struct leased_family *family, struct tracee *tracee,
				  struct error *error);
/* Keeps the family's spans on. Call it at every check, before the scan. */
int family_keep_on(struct leased_family *family, struct error *error);
/* Whether any process may yet count for this lease. If none may, a last scan finds all there is. */
bool family_goes_on(const struct leased_family *family);

#endif
