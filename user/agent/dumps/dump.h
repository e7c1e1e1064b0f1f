/* SPDX-License-Identifier: MIT */
/* One dump: a directory that appears whole, with the windows before an event and a burst after. */
#ifndef SPANBPF_AGENT_DUMPS_DUMP_H
#define SPANBPF_AGENT_DUMPS_DUMP_H

#include "agent/dumps/reason.h"
#include "agent/settings/settings.h"
#include "base/blob.h"

#include <sys/types.h>

/* It holds all that it points to. */
struct dump {
	struct settings *settings;
	json_t *reason;
	struct blob **windows; /* packed, oldest first */
	size_t window_count;
	bool wants_burst;
};

/*
 * Adds `dump` to the reason, or else `error`, and what else it has found. It takes as long as the
 * burst, which is cut short if `stop` becomes readable.
 */
int dump_write(struct dump *dump, int stop, struct error *error);
void dump_release(struct dump *dump);

#endif
