/* SPDX-License-Identifier: MIT */
/* Draws a flame graph as SVG. The caller says what the frames' colours and tooltips are. */
#ifndef SPANBPF_FORMAT_PAGES_FLAME_H
#define SPANBPF_FORMAT_PAGES_FLAME_H

#include "profile/weight.h"

#include <stdio.h>

struct flame_frame {
	uint32_t colour;   /* 0xRRGGBB */
	char details[400]; /* follows the name in the tooltip */
};

struct flame {
	const struct profile *profile;
	const struct weights *weights;
	const char *title;
	const char *subtitle;
	/* Also called for the root, index 0. */
	void (*describe)(const struct flame *flame, uint32_t index, struct flame_frame *frame);
	const void *context;
};

int flame_write(FILE *out, const struct flame *flame, struct error *error);

#endif
