/* SPDX-License-Identifier: MIT */
/* The output formats. A writer leaves the stream's own errors for its caller to find. */
#ifndef SPANBPF_FORMAT_FORMAT_H
#define SPANBPF_FORMAT_FORMAT_H

#include "profile/profile.h"

#include <stdio.h>

#define FORMAT_JSON_VERSION 1

struct view {
	enum metric metric; /* what a flame graph's widths are */
	bool windowed;	    /* this is one window of several that go to the same stream */
	bool continued;	    /* and not the first */
	size_t columns;	    /* of the terminal; 0 if it is not one */
};

typedef int format_writer(FILE *out, const struct profile *profile, const struct view *view,
			  struct error *error);

struct format {
	const char *name;
	const char *extensions[3];
	const char *description;
	format_writer *write;
	bool streams; /* windows can follow each other; otherwise they are merged first */
};

extern const struct format formats[];
extern const size_t format_count;

/* NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_for_file(const char *path);

format_writer json_write, tree_write, tsv_write, folded_write, svg_write;

#endif
