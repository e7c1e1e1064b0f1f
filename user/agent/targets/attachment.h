/* SPDX-License-Identifier: MIT */
/* An attachment is a session that is made from a target's settings, and freed on another thread. */
#ifndef SPANBPF_AGENT_TARGETS_ATTACHMENT_H
#define SPANBPF_AGENT_TARGETS_ATTACHMENT_H

#include "agent/settings/settings.h"
#include "collect/session/session.h"

struct attachment {
	struct session *session;
	struct session_options options;
	struct settings *settings; /* which the options point into */
	size_t first_paths;	   /* how many paths its first window had */
	size_t *leaving;
	uint32_t cover; /* stands for it in the records of the processes whose children it counts */
};

/* `*leaving` counts the attachments that are still being freed. Returns NULL on failure. */
struct attachment *attachment_new(struct settings *settings, const struct collect_settings *collect,
				  bool no_bpf, uint64_t series, size_t *leaving,
				  struct error *error);
/* Frees it in the background, so that no other target waits while the kernel removes uprobes. */
void attachment_leave(struct attachment *attachment);
bool attachments_have_left(const size_t *leaving);

/*
 * Returns true if the latest window shows that a new attachment should take over. A session keeps
 * the paths of processes that ended long ago, and does not notice when the wall clock is set.
 */
bool attachment_is_worn(struct attachment *attachment, const struct profile *window);

#endif
