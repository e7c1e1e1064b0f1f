/* SPDX-License-Identifier: MIT */
/* The list of engines, and the choice among them. */
#ifndef SPANBPF_COLLECT_SESSION_ENGINE_TABLE_H
#define SPANBPF_COLLECT_SESSION_ENGINE_TABLE_H

#include "collect/engines/engine.h"

/* In order of preference, and ended by NULL. The last engine is chosen by any options. */
extern const struct engine_type *const engine_table[];

const struct engine_type *engine_table_choose(const struct session_options *options);

#endif
