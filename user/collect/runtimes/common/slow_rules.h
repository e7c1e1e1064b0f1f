/* SPDX-License-Identifier: MIT */
/* --slow and --why: which calls are slow. The runtime judges by name, and the loader by path. */
#ifndef SPANBPF_COLLECT_TRACEE_SLOW_RULES_H
#define SPANBPF_COLLECT_TRACEE_SLOW_RULES_H

#include "base/error.h"
#include "collect/options.h"
#include "profile/profile.h"

#include <spanbpf/arena.h>

/* Adds the rules to a lease or a control block. `fresh` means that no other loader's rules are in
 * force. */
int slow_rules_install(const struct session_options *options, struct arena_slow_rule *rules,
		       uint64_t *rule_count, double cycles_per_nano, bool fresh,
		       struct error *error);

/*
 * Returns the duration above which a call of the path is slow, or a negative number if no rule
 * says.
 */
int64_t slow_rules_threshold(const struct session_options *options, const struct profile *profile,
			     uint32_t path);

/* Warns of each rule whose path the profile lacks. */
void slow_rules_check(const struct session_options *options, const struct profile *profile,
		      struct warnings *warnings);

#endif
