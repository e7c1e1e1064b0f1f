/* SPDX-License-Identifier: MIT */
/* Writes pprof's format, gzipped: as one profile, or in parts for a server that limits uploads. */
#ifndef SPANBPF_FORMAT_EXPORT_PPROF_H
#define SPANBPF_FORMAT_EXPORT_PPROF_H

#include "base/array.h"
#include "format/format.h"

format_writer pprof_write;

/* What Pyroscope asks of the labels on a sample. */
struct pprof_labels {
	size_t most;
	/* Label names that the uploader uses. A span's label with such a name gets a prefix. */
	struct text_list taken_names;
	size_t dropped; /* the writer sets this */
};

/* Pyroscope's default limit on the labels of a series, less the seven that it may add itself. */
#define PPROF_LABELS_MAX 23

struct pprof_parts {
	size_t samples_max; /* in a part */
	size_t bytes_max;   /* before compression; a part ends with the sample that passes this size
			     */
	struct pprof_labels labels;

	/* The writer sets these. The caller frees `ends`, even on failure. */
	size_t *ends; /* the offset in the stream at which each part ends */
	size_t count, capacity;
};

/*
 * Writes the profile as parts that add up to it, with CPU time and memory in parts of their own, as
 * Pyroscope files those apart. Each part is a whole gzipped profile, in which labels have names
 * that Pyroscope accepts. Each is dated a millisecond after the one before, because Pyroscope takes
 * profiles with equal times for copies of one profile.
 */
int pprof_write_parts(FILE *out, const struct profile *profile, struct pprof_parts *parts,
		      struct error *error);

#endif
