/* SPDX-License-Identifier: MIT */
/*
 * For `spanbpf doctor`: loads the BPF programs of the options and of every engine, without a
 * tracee.
 */
#ifndef SPANBPF_COLLECT_SESSION_TRIAL_H
#define SPANBPF_COLLECT_SESSION_TRIAL_H

#include "base/error.h"

/* On failure, the error says which option this kernel refuses. */
int trial_load_programs(struct error *error);

#endif
