/* SPDX-License-Identifier: MIT */
/* --stacks: unwinds and names one program's samples, and hangs them under their spans. */
#ifndef SPANBPF_COLLECT_CAUSES_SAMPLES_H
#define SPANBPF_COLLECT_CAUSES_SAMPLES_H

#include "base/key_table.h"
#include "collect/kernel/watcher.h"

struct tracee;
struct collector;

/* All zeros is a new one. */
struct sample_book {
	KEYED_ARRAY(struct frame_name) names; /* by address */
	KEYED_ARRAY(struct long_wait)
	waits; /* by thread: those that were given time before they ended */
};

int samples_add(struct tracee *tracee, struct collector *collector, const struct stack_event *copy,
		struct error *error);
/* Gives the threads that have been blocked for a while their time up to the last capture. */
int samples_add_waiting(struct tracee *tracee, struct collector *collector, struct error *error);

/* For when the program's code has changed. */
void samples_forget_names(struct sample_book *book);
void samples_release(struct sample_book *book);

#endif
