/* SPDX-License-Identifier: MIT */
/*
 * The engine for marked code: SPANBPF_SPAN and its kin, and the hooks of -finstrument-functions.
 * The runtime times the spans in its arena, and BPF counts their calls as a check.
 */
#ifndef SPANBPF_COLLECT_ENGINES_MARKED_MARKED_H
#define SPANBPF_COLLECT_ENGINES_MARKED_MARKED_H

#include "collect/engines/engine.h"

extern const struct engine_type marked_engine;

#endif
