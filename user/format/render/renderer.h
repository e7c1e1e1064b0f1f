/* SPDX-License-Identifier: MIT */
/* From windows to a format: applies labels and waits, adds up, selects, divides and writes. */
#ifndef SPANBPF_FORMAT_RENDER_RENDERER_H
#define SPANBPF_FORMAT_RENDER_RENDERER_H

#include "explain/findings/findings.h"
#include "format/render/formats.h"
#include "profile/merge.h"
#include "profile/regroup.h"
#include "profile/select.h"

/* The caller sets the first group of members, and zeroes the rest. */
struct renderer {
	const struct format *format;
	const struct grouping *grouping;
	const struct selection *selection;
	const char *normalize; /* NULL for none */
	bool keep_empty, keep_waits, why;
	bool has_annotations; /* the caller adds the annotations of the windows to the timeline
				 itself */
	struct view view;

	struct merger *merger;	   /* NULL unless it keeps a sum */
	struct timeline *timeline; /* NULL unless the format wants one */
	struct timeline *fine;	   /* NULL unless `view.fine_key` is set too */
	const struct profile *sum; /* NULL until renderer_sum */
	struct findings findings;
	bool label_matched;
};

int renderer_keep_sum(struct renderer *renderer, struct error *error);
void renderer_release(struct renderer *renderer);

/*
 * Applies the options on labels and waits, which may change the window. Returns the window itself,
 * or a new one that the caller frees; or NULL.
 */
struct profile *renderer_reshape(struct renderer *renderer, struct profile *window,
				 struct error *error);
/* Fails if the filters on labels have left nothing. */
int renderer_check_labels(const struct renderer *renderer, struct error *error);

/*
 * Adds a reshaped window to the sum. If it is `spent`, may take its paths instead of copying them.
 */
int renderer_add(struct renderer *renderer, struct profile *window, bool spent,
		 struct error *error);
/* Returns the sum, normalized and with its findings; or NULL. The renderer owns it. */
struct profile *renderer_sum(struct renderer *renderer, struct error *error);

/* Writes the sum, or a reshaped window. */
int renderer_write(struct renderer *renderer, FILE *out, struct profile *profile,
		   struct error *error);

#endif
