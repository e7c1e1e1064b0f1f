/* SPDX-License-Identifier: MIT */
/*
 * Keeps a tracee's latest samples, so that a slow call can be told what it ran, and how much of
 * that its path's ordinary calls run too.
 */
#ifndef SPANBPF_COLLECT_CAUSES_CALL_SAMPLES_H
#define SPANBPF_COLLECT_CAUSES_CALL_SAMPLES_H

#include "collect/counters/accumulator.h"

/* A deeper stack keeps its outermost functions. */
#define CALL_SAMPLE_FUNCTIONS_MAX 32

struct call_sample {
	int64_t nanos; /* CLOCK_MONOTONIC */
	uint32_t tid, path;
	uint16_t in_kernel; /* as in struct stack_event */
	bool is_spinning;
	/* These are set by call_samples_add. */
	bool is_in_slow_call;
	uint32_t frame; /* its innermost, as an index plus 1; 0 if it has none */
};

/* Start with all zeros, but for the period. */
struct call_samples {
	int64_t period_nanos;
	struct call_sample *ring;
	size_t capacity, added;
	KEYED_ARRAY(struct sampled_frame) frames;
};

/* `functions` starts with the outermost. */
int call_samples_add(struct call_samples *samples, struct call_sample sample,
		     const char *const *functions, size_t count, struct error *error);
/* Lists what a thread ran during a slow call. Those samples no longer count as ordinary. */
int call_samples_list(struct call_samples *samples, struct accumulator *accumulator, uint32_t tid,
		      int64_t start, int64_t end, struct blame_list *list, struct error *error);
/* Returns a thread's sample from about that moment, or NULL. */
const struct call_sample *call_samples_near(const struct call_samples *samples, uint32_t tid,
					    int64_t nanos);
void call_samples_release(struct call_samples *samples);

#endif
