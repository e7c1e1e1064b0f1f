/* SPDX-License-Identifier: MIT */
/* For the programs that run on the probes of a runtime. */
#ifndef SPANBPF_BPF_PROBE_BPF_H
#define SPANBPF_BPF_PROBE_BPF_H

/*
 * Defines NAME, for a uprobe that is a perf event, and NAME_multi, for a multi-uprobe link. The
 * kernel fixes which of the two a program is for when it loads it. The body follows the macro.
 */
#define PROBE_PROGRAMS(name)                                               \
	static __always_inline int name##_body(struct pt_regs *registers); \
	SEC("?uprobe") int name(struct pt_regs *registers)                 \
	{                                                                  \
		return name##_body(registers);                             \
	}                                                                  \
	SEC("?uprobe") int name##_multi(struct pt_regs *registers)         \
	{                                                                  \
		return name##_body(registers);                             \
	}                                                                  \
	static __always_inline int name##_body(struct pt_regs *registers)

#endif
