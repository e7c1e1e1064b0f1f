/* SPDX-License-Identifier: MIT */
/*
 * The engine for --func. Uprobes see the chosen functions begin and end, and BPF keeps one tree for
 * all tracees. The spans of marked code join that tree through the runtime's enter and leave
 * probes.
 */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTIONS_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTIONS_H

#include "collect/engines/engine.h"

extern const struct engine_type functions_engine;

#endif
