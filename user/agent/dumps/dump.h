/* SPDX-License-Identifier: MIT */
/* One dump: a directory that appears whole, with the windows before an event and a burst after. */
#ifndef SPANBPF_AGENT_DUMPS_DUMP_H
#define SPANBPF_AGENT_DUMPS_DUMP_H

#include "agent/settings/settings.h"
#include "base/blob.h"

#include <sys/types.h>

#define DUMP_REASON "reason.json"
#define DUMP_BEFORE "before.json"
#define DUMP_BURST "burst.json"

/* It holds all that it points to. */
struct dump {
	json_t *settings; /* the section `dumps` */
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
/* Runs the command of the settings, if there is one, to its end. */
int dump_run_command(const struct dump *dump, struct error *error);
void dump_release(struct dump *dump);

/* Removes the oldest while there is too much, and what is too old or half made; but not `kept`. */
void dumps_rotate(int directory, const json_t *settings, const char *kept);

#endif
