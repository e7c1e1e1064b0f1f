/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* --faults: runs on the kernel's software events for minor and major page faults. */
#include "place.bpf.h"

static __always_inline int count_fault(enum charge kind)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (may_be_watched(task->tgid)) {
		/* The runtime's faults, on new pages of its arena, are not the program's. */
		struct place place = find_place(task, 0);

		charge(&place, kind, 1);
	}
	return 0;
}

SEC("perf_event")
int on_minor_fault(void)
{
	return count_fault(CHARGE_MINOR_FAULTS);
}

SEC("perf_event")
int on_major_fault(void)
{
	return count_fault(CHARGE_MAJOR_FAULTS);
}
