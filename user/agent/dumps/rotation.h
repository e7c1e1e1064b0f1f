/* SPDX-License-Identifier: MIT */
/* Keeps a directory of dumps within its size and age, and touches nothing else in it. */
#ifndef SPANBPF_AGENT_DUMPS_ROTATION_H
#define SPANBPF_AGENT_DUMPS_ROTATION_H

#include "agent/settings/settings.h"

/* The files that a dump can have. */
#define DUMP_REASON "reason.json"
#define DUMP_BEFORE "before.json"
#define DUMP_BURST "burst.json"

/*
 * Removes dumps that are too old or were left half written, and the oldest ones while the directory
 * is too large. The dump named `kept` always stays.
 */
void dumps_rotate(int directory, const struct dump_settings *settings, const char *kept);

#endif
