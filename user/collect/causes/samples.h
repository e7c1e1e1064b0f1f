/* SPDX-License-Identifier: MIT */
/* Has one tracee's sampled stacks unwound. For --stacks it puts their frames under their spans, and
 * for --why it keeps them for slow calls. */
#ifndef SPANBPF_COLLECT_CAUSES_SAMPLES_H
#define SPANBPF_COLLECT_CAUSES_SAMPLES_H

#include "collect/causes/watched_tracee.h"

struct sample_book;

/* The tracee must outlive the book. */
struct sample_book *samples_new(const struct watched_tracee *tracee, struct error *error);
void samples_free(struct sample_book *book);

/* The stack may wait in a queue until samples_flush. */
int samples_add(struct sample_book *book, const struct stack_event *copy, struct error *error);
int samples_flush(struct sample_book *book, struct error *error);
/* Lists what a slow call ran. */
int samples_list_call(struct sample_book *book, struct stretch call, struct blame_list *list,
		      struct error *error);
/* Gives each thread that is still blocked, and has been for a while, its time up to the capture. */
int samples_add_waiting(struct sample_book *book, const struct watcher_reading *reading,
			struct error *error);

#endif
