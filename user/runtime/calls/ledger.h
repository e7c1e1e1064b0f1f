/* SPDX-License-Identifier: MIT */
/* Reports counts of calls to the kernel, whose ledger the loader compares with the arena. */
#ifndef SPANBPF_RUNTIME_CALLS_LEDGER_H
#define SPANBPF_RUNTIME_CALLS_LEDGER_H

#include "runtime/state/thread.h"

/* Reports this node's new calls, or another's, if the thread's budget allows a trap now. */
void spanbpf_report_calls(struct thread *thread, struct arena_node *node);
/* Reports every call of a thread that is ending, whatever the budget. */
void spanbpf_report_all(struct thread *thread);

#endif
