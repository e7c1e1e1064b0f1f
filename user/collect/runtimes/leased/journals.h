/* SPDX-License-Identifier: MIT */
/* Reads the journals of a family's threads, for a watcher that has no BPF to look at them. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_JOURNALS_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_JOURNALS_H

#include "collect/rootless/perf_watcher.h"
#include "collect/runtimes/leased/family_state.h"

int journals_read(struct leased_family *family, struct journal_intake *intake, struct error *error);

#endif
