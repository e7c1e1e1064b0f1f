/* SPDX-License-Identifier: MIT */
/* Writes single calls as text, and gives the other formats the same words for them. */
#ifndef SPANBPF_FORMAT_TEXT_CALLS_H
#define SPANBPF_FORMAT_TEXT_CALLS_H

#include "explain/caption.h"
#include "format/format.h"
#include "profile/call_list.h"

format_writer calls_write;

/* Returns a text such as "GET {route=/a}, at 07:00:01.250000, thread 4243, id 17". */
struct caption calls_describe(const struct profile *profile, const struct listed_call *item);
/* Returns "lock", "[syscall futex]" or "[blocked]", with "x12" if it is 12 steps added together. */
struct caption calls_step_title(const struct step *step);
/* How deeply a step is nested in its call. A direct child has depth 1. */
size_t calls_step_depth(const struct slow_call *slow, const struct step *step);

/* Writes a summary of the `most` longest slow calls, or nothing if the profile has none. */
int calls_write_worst(FILE *out, const struct profile *profile, size_t most, struct error *error);

#endif
