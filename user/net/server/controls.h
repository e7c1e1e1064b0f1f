/* SPDX-License-Identifier: MIT */
/* The form at the top of the agent's page, which chooses the time and the target. */
#ifndef SPANBPF_NET_SERVER_CONTROLS_H
#define SPANBPF_NET_SERVER_CONTROLS_H

#include "agent/settings/settings.h"
#include "base/blob.h"
#include "net/server/query.h"

/* Returns the HTML, which ends in a NUL; or NULL. */
struct blob *controls_make(const struct query *query, const struct target_list *targets,
			   bool has_windows, struct error *error);

#endif
