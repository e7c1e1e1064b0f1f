/* SPDX-License-Identifier: MIT */
/* Keeps the uprobes of --func and --usdt in one tracee up to date, as its modules come and go. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PROBES_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PROBES_H

#include "collect/engines/functions/function_plans.h"
#include "collect/engines/functions/module_probes.h"
#include "collect/tracee/tracee.h"

/* The caller sets the first three fields, and zeroes the rest. */
struct function_probes {
	const struct function_planner *planner;
	struct tracee *tracee;
	bool is_inherited; /* its later children get the probes too */

	pid_t tid; /* the thread that the uprobes were put in through, or 0 */
	struct module_probes *modules;
	size_t module_count, module_capacity;
	/*
	 * The modules up to these serials have had their functions, and their exceptions, probed.
	 */
	uint64_t functions_serial, exceptions_serial;
	uint64_t copying_serial; /* for copied_code_check */
	uint64_t seen_removals;
	size_t functions, sites;

	/*
	 * The return addresses that BPF has asked for. Those from `answered` on have no probe yet.
	 */
	uint64_t *asked;
	size_t asked_count, asked_capacity, answered;
	int64_t next_answer_nanos;
};

/* Probes the modules that are new. Returns how many functions and sites that adds, or -1. */
int function_probes_update(struct function_probes *probes, const struct function_probes *model,
			   struct error *error);
/*
 * Whether the tracee has the same code at the same addresses, as a forked child does. Such a model
 * spares an update the reading of symbols and the planning, which take 0.5 s for a large program.
 */
bool function_probes_fit(const struct function_probes *model, struct tracee *tracee);
/* Notes a return address at which a tail call ends, and which BPF has found without a probe. */
int function_probes_ask(struct function_probes *probes, uint64_t return_address,
			struct error *error);
/* Probes those addresses. Each batch delays the detach, so the batches become rarer and rarer. */
int function_probes_answer(struct function_probes *probes, struct error *error);
/* Takes out all the probes. An update would then start afresh. */
void function_probes_release(struct function_probes *probes);

#endif
