/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * The usual way to fill the ledger: the runtime names the path, and reports its calls in batches.
 */
#include "ledger.bpf.h"
#include "probe.bpf.h"

PROBE_PROGRAMS(on_count)
{
	ledger_add(PT_REGS_PARM1(registers), PT_REGS_PARM2(registers));
	return 0;
}
