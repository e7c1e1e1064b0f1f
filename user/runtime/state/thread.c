/* SPDX-License-Identifier: MIT */
#include "runtime/state/thread.h"

const uint64_t spanbpf_shut_gate = 1;

struct spanbpf_frame spanbpf_no_frames[2] = {
	{ .gate = &spanbpf_shut_gate },
	{ .gate = &spanbpf_shut_gate },
};

__thread struct spanbpf_frame *spanbpf_top __attribute__((tls_model("initial-exec"))) =
	&spanbpf_no_frames[1];

__thread struct long_calls *spanbpf_long_calls __attribute__((tls_model("initial-exec")));
