/* SPDX-License-Identifier: MIT */
/* The table of output formats, from which -f, file extensions and the help text all come. */
#ifndef SPANBPF_FORMAT_RENDER_FORMATS_H
#define SPANBPF_FORMAT_RENDER_FORMATS_H

#include "format/format.h"

enum format_trait {
	FORMAT_STREAMS = 1,  /* windows can follow each other; other formats merge them first */
	FORMAT_TIMELINE = 2, /* the writer needs `view.timeline` */
	FORMAT_BINARY = 4,   /* the output is not text */
	FORMAT_DATA = 8,   /* the output is for programs, so time spent waiting for work stays in */
	FORMAT_PROSE = 16, /* the output is for people, so findings can be written after it */
};

struct format {
	const char *name;
	const char *extensions[3];
	const char *description;
	format_writer *write;
	comparison_writer *write_comparison; /* NULL if the format cannot show a comparison */
	unsigned int traits;
};

extern const struct format formats[];
extern const size_t format_count;

/* Both return NULL if no format matches. */
const struct format *format_named(const char *name);
const struct format *format_for_file(const char *path);

#endif
