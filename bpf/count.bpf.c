/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The default source of counts: the runtime names the path, and batches its calls. */
#include "ledger.bpf.h"

SEC("uprobe")
int on_count(struct pt_regs *registers)
{
	ledger_add(PT_REGS_PARM1(registers), PT_REGS_PARM2(registers));
	return 0;
}
