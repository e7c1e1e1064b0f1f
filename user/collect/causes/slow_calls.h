/* SPDX-License-Identifier: MIT */
/* Makes the account of a slow call: the runtime's part, joined with its thread's history. */
#ifndef SPANBPF_COLLECT_CAUSES_SLOW_CALLS_H
#define SPANBPF_COLLECT_CAUSES_SLOW_CALLS_H

#include "collect/tracee/tracee.h"

/* Adds it to the window, if it is slow by this loader's rules. */
int slow_calls_add(const struct tracee *tracee, struct collector *collector,
		   const struct slow_event *event, struct error *error);

#endif
