/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Gives a task's ids as a PID namespace sees them. */
#ifndef PID_BPF_H
#define PID_BPF_H

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PID_LEVELS_MAX 33

static __always_inline struct upid *number_at(struct pid *pid, uint64_t level)
{
	return (void *)((char *)pid + bpf_core_field_offset(pid->numbers) +
			level * bpf_core_type_size(struct upid));
}

/* The namespace is given by its inode. Returns 0 if the task is not visible there. */
static __always_inline uint32_t number_in(struct pid *pid, uint32_t namespace)
{
	uint32_t levels = BPF_CORE_READ(pid, level);

	for (uint32_t level = 0; level < PID_LEVELS_MAX && level <= levels; level++) {
		struct upid *number = number_at(pid, level);

		if (BPF_CORE_READ(number, ns, ns.inum) == namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

#endif
