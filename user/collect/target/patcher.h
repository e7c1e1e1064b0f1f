/* SPDX-License-Identifier: MIT */
/* Answers spanbpf-patch.so, in the programs of `run --patch`, with the patches for each module. */
#ifndef SPANBPF_COLLECT_TARGET_PATCHER_H
#define SPANBPF_COLLECT_TARGET_PATCHER_H

#include "collect/target/waiting_room.h"
#include "parse/probe_rules.h"

#include <spanbpf/patches.h>

struct patcher;

/* The choice and the warnings must outlive the patcher. */
struct patcher *patcher_new(const struct probe_choice *choice, struct warnings *warnings,
			    struct error *error);
void patcher_free(struct patcher *patcher);

/* Returns false if the visitor has only come to announce itself. */
bool patcher_read_request(const struct visitor *visitor, struct patch_request *request);
/* A failure costs only that module's spans, and is a warning. */
void patcher_answer(struct patcher *patcher, const struct visitor *visitor,
		    const struct patch_request *request);
/* After the command has ended, fails if a pattern never matched. */
int patcher_check_result(struct patcher *patcher, struct error *error);

#endif
