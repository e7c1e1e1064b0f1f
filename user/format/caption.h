/* SPDX-License-Identifier: MIT */
/* The words that head a profile wherever people read one. */
#ifndef SPANBPF_FORMAT_CAPTION_H
#define SPANBPF_FORMAT_CAPTION_H

#include "profile/profile.h"

#include <stdio.h>

/* Raw text, which the format must escape. */
struct caption {
	char text[512];
};

/* "server (PID 42), 10.0s from 2026-12-25 07:00:00 UTC"; empty if the profile says nothing. */
struct caption caption_of(const struct profile *profile, bool windowed);
/* "12 calls went to [other]: ... (paths)" */
struct caption caption_of_loss(const struct loss *loss);

/* As a line of plain text, unless it is empty. */
void caption_write(FILE *out, const char *start, struct caption caption);

#endif
