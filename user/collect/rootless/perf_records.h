/* SPDX-License-Identifier: MIT */
/* Gives each of perf's records to the process, the thread and the span that it belongs to. */
#ifndef SPANBPF_COLLECT_ROOTLESS_PERF_RECORDS_H
#define SPANBPF_COLLECT_ROOTLESS_PERF_RECORDS_H

#include "collect/rootless/perf_state.h"

/* Its context is a struct perf_state, whose history must reach to the record's time. */
perf_record_visitor perf_records_take;
/* Stops watching a process. Its records are passed over from then on. */
void perf_records_forget(struct perf_state *state, struct perf_process *process);

#endif
