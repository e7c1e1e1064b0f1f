/* SPDX-License-Identifier: MIT */
/* A session that is made from a target's settings, and is let go of in the background. */
#ifndef SPANBPF_AGENT_TARGETS_ATTACHMENT_H
#define SPANBPF_AGENT_TARGETS_ATTACHMENT_H

#include "agent/settings/settings.h"
#include "collect/session/session.h"

struct attachment {
	struct session *session;
	struct session_options options;
	struct settings *settings; /* which the options point into */
	size_t first_paths;	   /* that it had after its first window */
	size_t *leaving;
};

/* `*leaving` counts the attachments that are still being let go of. NULL on failure. */
struct attachment *attachment_new(struct settings *settings, const struct collect_settings *collect,
				  size_t *leaving, struct error *error);
/* The kernel takes long to remove uprobes, and no other target's window may wait for that. */
void attachment_leave(struct attachment *attachment);
bool attachments_have_left(const size_t *leaving);

/*
 * Whether a new one should take over, judging by its latest window: a session remembers every path
 * of processes that are long gone, and does not notice when the wall clock is set.
 */
bool attachment_is_worn(struct attachment *attachment, const struct profile *window);

#endif
