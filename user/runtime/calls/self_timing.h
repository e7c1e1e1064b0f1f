/* SPDX-License-Identifier: MIT */
/* Measures what a span costs on the calling thread. */
#ifndef SPANBPF_RUNTIME_CALLS_SELF_TIMING_H
#define SPANBPF_RUNTIME_CALLS_SELF_TIMING_H

#include "runtime/state/thread.h"

void spanbpf_restart_self_timing(struct thread *thread);
/* Runs a calibration round if one is due. `frame` is being left, and has no node. */
void spanbpf_time_self(struct thread *thread, struct spanbpf_frame *frame);
/* Runs several rounds at once, outside any enter or leave. The thread must be active. */
void spanbpf_time_self_now(struct thread *thread);

#endif
