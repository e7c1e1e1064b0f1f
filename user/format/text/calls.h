/* SPDX-License-Identifier: MIT */
/* Single calls as text. */
#ifndef SPANBPF_FORMAT_TEXT_CALLS_H
#define SPANBPF_FORMAT_TEXT_CALLS_H

#include "explain/caption.h"
#include "profile/call_list.h"

/* "GET {route=/a}, at 07:00:01.250000, thread 4243, id 17" */
struct caption calls_describe(const struct profile *profile, const struct listed_call *item);
/* "lock", "[syscall futex]" or "[blocked]", with "x12" for several. */
struct caption calls_step_title(const struct step *step);
/* How far a step is inside its call: 1 for a child. */
size_t calls_step_depth(const struct slow_call *slow, const struct step *step);

/* The worst of the recorded calls, in brief; nothing if there are none. */
int calls_write_worst(FILE *out, const struct profile *profile, size_t most, struct error *error);

#endif
