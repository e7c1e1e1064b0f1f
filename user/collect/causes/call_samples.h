/* SPDX-License-Identifier: MIT */
/*
 * Keeps a tracee's latest samples, so that a slow call can be told what it ran, and how much of
 * that ordinary calls run too. Unwinding is dear, so most samples keep their copy of the stack, and
 * get their functions only if they turn out to be in a slow call.
 */
#ifndef SPANBPF_COLLECT_CAUSES_CALL_SAMPLES_H
#define SPANBPF_COLLECT_CAUSES_CALL_SAMPLES_H

#include "collect/counters/accumulator.h"

#include <spanbpf/events.h>

/* A deeper stack keeps its outermost functions. */
#define CALL_SAMPLE_FUNCTIONS_MAX 32

struct call_sample {
	int64_t nanos;		  /* CLOCK_MONOTONIC */
	struct stack_event *copy; /* NULL once it has been unwound, or is too old */
	uint32_t tid, path;
	uint32_t frame;	    /* its innermost, as an index plus 1; 0 if it has none */
	uint16_t in_kernel; /* as in struct stack_event */
	uint8_t weight;	    /* how many samples of ordinary calls it stands for */
	bool is_spinning, is_in_slow_call;
};

/* Start with all zeros, but for the period. */
struct call_samples {
	int64_t period_nanos;
	struct call_sample *ring;
	size_t capacity, added;
	size_t first_copy, copy_bytes; /* no sample before that one has a copy */
	KEYED_ARRAY(struct sampled_frame) frames;
};

/* What a thread did from `start` to `end`. */
struct stretch {
	uint32_t tid;
	int64_t start, end;
};

typedef int copy_visitor(void *context, const struct stack_event *copy, struct error *error);

/* Returns 1 if the caller must have this sample unwound, as it must if `unwinds_all`; or 0, or -1.
 */
int call_samples_add(struct call_samples *samples, const struct stack_event *copy, uint32_t path,
		     bool unwinds_all, struct error *error);
/* Hands over the copies that call_samples_list would need to have been unwound. */
int call_samples_take_copies(struct call_samples *samples, struct stretch call, copy_visitor *visit,
			     void *context, struct error *error);
/* Gives a sample its functions, which start with the outermost. */
int call_samples_name(struct call_samples *samples, const struct event *event, bool is_spinning,
		      const char *const *functions, size_t count, struct error *error);
/* Lists what a slow call ran. Those samples no longer count as ordinary. */
int call_samples_list(struct call_samples *samples, struct accumulator *accumulator,
		      struct stretch call, struct blame_list *list, struct error *error);
/* Returns a thread's sample from about that moment, or NULL. */
const struct call_sample *call_samples_near(const struct call_samples *samples, uint32_t tid,
					    int64_t nanos);
void call_samples_release(struct call_samples *samples);

#endif
