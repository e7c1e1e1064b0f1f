/* SPDX-License-Identifier: MIT */
/* A caption is a short text that describes a profile, or something in it, to a person. */
#ifndef SPANBPF_EXPLAIN_CAPTION_H
#define SPANBPF_EXPLAIN_CAPTION_H

#include "profile/profile.h"

#include <stdio.h>

/* Raw text, which the format must escape. */
struct caption {
	char text[1024];
};

/* "server (PID 42), 10.0s from 2026-12-25 07:00:00 UTC"; empty if the profile says nothing. */
struct caption caption_of(const struct profile *profile, bool windowed);
/* "12 calls went to [other]: ... (paths)" */
struct caption caption_of_loss(const struct loss *loss);

/* Says how many paths are estimates, and how good they are. It is empty if none is. */
struct caption caption_of_estimates(const struct profile *profile);

/* Says what blocked a path most, and its share of the blocked time. It may be empty. */
struct caption caption_of_blame(const struct path *path);
/* "at 07:00:01.250000, thread 4243, id 17" */
struct caption caption_of_call(const struct call *call);
/* "route=/a, tenant=b" */
struct caption caption_of_labels(const struct words *labels);

/* Appends text, after the separator if the caption is not empty. What does not fit is cut. */
void caption_append(struct caption *caption, const char *separator, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* Writes the caption as a line of plain text, unless it is empty. */
void caption_write(FILE *out, const char *start, struct caption caption);

#endif
