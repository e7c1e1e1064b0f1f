/* SPDX-License-Identifier: MIT */
/*
 * What the writers of all output formats have in common. format/render/formats.h has the table of
 * formats. A writer does not check its stream for errors; its caller does.
 */
#ifndef SPANBPF_FORMAT_FORMAT_H
#define SPANBPF_FORMAT_FORMAT_H

#include "profile/profile.h"

#include <stdio.h>

#define FORMAT_JSON_VERSION 1

/* Stands for an empty name in the formats whose readers cannot show one. */
#define FORMAT_EMPTY_NAME "(empty)"

struct comparison;
struct findings;
struct timeline;

/* How a profile is to be shown. It owns nothing that it points to. */
struct view {
	/*
	 * NULL unless the format draws a timeline. Its values have not been divided by `divisor`.
	 */
	const struct timeline *timeline;
	/* With a key for lookup_key, that path alone has a timeline too, where its index is 1. */
	const char *fine_key;
	const struct timeline *fine;
	const struct findings *findings; /* NULL without --why */
	quantity divisor;		 /* what --normalize has divided the profile by */
	const char *live_json;		 /* the state of the agent that serves the page; or NULL */
	enum metric metric;		 /* gives a flame graph its widths, and a table its order */
	bool windowed; /* the profile is one of several windows that go to the same stream */
	bool is_for_pyroscope; /* pprof's labels must have names that it accepts */
	bool continued;	       /* an earlier window has been written to the stream */
	size_t columns;	       /* the terminal's width; 0 if the stream is not a terminal */
};

typedef int format_writer(FILE *out, const struct profile *profile, const struct view *view,
			  struct error *error);

typedef int comparison_writer(FILE *out, const struct comparison *comparison,
			      const struct view *view, struct error *error);

#endif
