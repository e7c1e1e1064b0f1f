/* SPDX-License-Identifier: MIT */
/* pprof for a server that limits what one upload may hold. */
#ifndef SPANBPF_FORMAT_EXPORT_PPROF_H
#define SPANBPF_FORMAT_EXPORT_PPROF_H

#include "base/array.h"
#include "format/format.h"

struct pprof_parts {
	size_t samples_max, labels_max;
	size_t bytes_max; /* before compression; a part ends with the sample that passes it */
	struct text_list taken_names; /* that a span's label may not have */

	/* Results. The caller frees `ends`, even on failure. */
	size_t *ends; /* of each part, in the stream */
	size_t count, capacity;
	size_t dropped_labels;
};

/*
 * Writes whole gzipped profiles that add up to this one, with portable names for labels. Each is
 * dated a millisecond after the last, as Pyroscope takes equal times for copies of one profile.
 */
int pprof_write_parts(FILE *out, const struct profile *profile, struct pprof_parts *parts,
		      struct error *error);

#endif
