/* SPDX-License-Identifier: MIT */
/*
 * Some servers copy their code to huge pages as they start. A uprobe's breakpoint would be copied
 * with it, the kernel would not know the copy, and the program would die of SIGTRAP.
 */
#ifndef SPANBPF_COLLECT_TRACEE_COPIED_CODE_H
#define SPANBPF_COLLECT_TRACEE_COPIED_CODE_H

#include "collect/tracee/tracee.h"

/*
 * Call this before putting a uprobe in any of a tracee's files. It fails if the program is young
 * and has the calls for such a copy. `*checked_serial` is that of the last module looked at, or 0.
 */
int copied_code_check(struct tracee *tracee, uint64_t *checked_serial, struct error *error);

#endif
