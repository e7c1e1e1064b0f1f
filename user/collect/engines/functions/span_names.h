/* SPDX-License-Identifier: MIT */
/* The names of the spans that BPF keeps: fixed ones by number, and those that it makes for --as. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_SPAN_NAMES_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_SPAN_NAMES_H

#include "base/key_table.h"
#include "collect/counters/accumulator.h"
#include "collect/kernel/bpf_watcher.h"
#include "parse/probe_rules.h"

/* The caller sets the first two members, and zeroes the rest. */
struct span_names {
	const struct watcher *watcher;
	const struct probe_choice *choice;
	KEYED_ARRAY(struct fixed_name) fixed; /* by hash; a number is an index plus 1 */
	struct key_table recipes;	      /* their numbers, by hash */
};

/* These two return the number by which BPF is to know the thing, or 0 on failure. */
uint32_t span_names_number(struct span_names *names, const char *text, struct error *error);
uint32_t span_names_recipe(struct span_names *names, const struct recipe *recipe,
			   struct error *error);
const char *span_names_text(const struct span_names *names, uint32_t number);

/* A function or pair that is dropped is probed no more. */
void span_names_drop(struct span_names *names, uint32_t number);
bool span_names_is_dropped(const struct span_names *names, uint32_t number);

/* Returns the path of a node that is neither a marked span nor a thread, or 0 on failure. */
uint32_t span_names_path(const struct span_names *names, struct accumulator *accumulator,
			 uint32_t parent, const struct function_node *node, struct error *error);
void span_names_release(struct span_names *names);

#endif
