/* SPDX-License-Identifier: MIT */
/* Calibrates --patch, with empty functions that lead to the loader's own copy of the runtime. */
#ifndef SPANBPF_COLLECT_PATCHES_PATCH_COSTS_H
#define SPANBPF_COLLECT_PATCHES_PATCH_COSTS_H

#include "collect/context.h"

/* Sets the calibration of the session's window. */
int patch_costs_measure(const struct session_context *context, struct error *error);

#endif
