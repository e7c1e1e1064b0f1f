/* SPDX-License-Identifier: MIT */
/* Decides whether a session uses BPF, and which options can work without it. */
#ifndef SPANBPF_COLLECT_SESSION_RIGHTS_H
#define SPANBPF_COLLECT_SESSION_RIGHTS_H

#include "collect/options.h"

/* Refuses the options that --no-bpf rules out. */
int rights_check_options(const struct session_options *options, struct error *error);
/* Sets `no_bpf` if BPF cannot be used here, and then fills `notice`. Fails if an option needs BPF.
 */
int rights_fit_options(struct session_options *options, struct error *notice, struct error *error);

#endif
