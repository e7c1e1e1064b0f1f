/* SPDX-License-Identifier: MIT */
/*
 * A dump is a directory that appears whole. It has the windows from before an event, and a burst,
 * which is a short and detailed profile taken just after the event.
 */
#ifndef SPANBPF_AGENT_DUMPS_DUMP_H
#define SPANBPF_AGENT_DUMPS_DUMP_H

#include "agent/dumps/reason.h"
#include "agent/settings/settings.h"
#include "base/blob.h"

#include <sys/types.h>

/* A dump holds a reference to everything that it points to. */
struct dump {
	struct settings *settings;
	json_t *reason;
	struct blob **windows; /* packed, oldest first */
	size_t window_count;
	bool wants_burst;
};

/*
 * Writes the dump, and adds its findings to the reason, with the field `dump` or else `error`. This
 * takes as long as the burst, which ends early if the descriptor `stop` becomes readable.
 */
int dump_write(struct dump *dump, int stop, struct error *error);
void dump_release(struct dump *dump);

#endif
