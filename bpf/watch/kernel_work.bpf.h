/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Says what a thread is doing in the kernel: a system call, a page fault, or freeing memory. */
#ifndef KERNEL_WORK_BPF_H
#define KERNEL_WORK_BPF_H

#include "charge.bpf.h"

/* A major fault takes about this many times the CPU time of a minor one. */
#define MAJOR_FAULT_WEIGHT 32

/* Returns the system call's number plus 1, or 0 in a fault or an interrupt from user space. */
static __always_inline uint32_t syscall_code(struct task_struct *task)
{
	int number = SYSCALL_NUMBER((struct pt_regs *)bpf_task_pt_regs(task));

	return number < 0 ? 0 : (uint32_t)number + 1;
}

/* An interrupt that comes while a task is in the kernel runs on a stack of its own. */
static __always_inline int is_on_own_stack(struct task_struct *task, const void *address)
{
	/* Only comparisons: Linux 6.1 refuses to subtract a number from such a pointer. */
	return address >= task->stack && address < (const void *)bpf_task_pt_regs(task);
}

static __always_inline int waits_for_io(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) != 0;
}

/* Only a kernel that keeps pressure statistics marks a task that waits for memory. */
static __always_inline int is_reclaiming(struct task_struct *task)
{
	return (task->flags & PF_MEMALLOC) || (bpf_core_field_exists(task->in_memstall) &&
					       BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall));
}

/* Outside a system call, only a fault sleeps in a way that a signal does not interrupt. */
static __always_inline uint32_t blocking_work(struct task_struct *task, uint32_t state)
{
	int is_in_fault = !syscall_code(task);

	if (!(state & TASK_UNINTERRUPTIBLE))
		return 0;
	if (is_in_fault && waits_for_io(task))
		return KERNEL_MAJOR_FAULT;
	if (is_reclaiming(task))
		return KERNEL_RECLAIM;
	return is_in_fault ? KERNEL_MINOR_FAULT : 0;
}

/* A fault is counted only when it ends, so its kind is taken from those since the last sample. */
static __always_inline uint32_t sampled_work(struct task_struct *task,
					     struct watched_thread *thread,
					     const struct bpf_perf_event_data *sample)
{
	uint32_t minor = (uint32_t)task->min_flt - thread->minor_faults;
	uint32_t major = (uint32_t)task->maj_flt - thread->major_faults;

	thread->minor_faults += minor;
	thread->major_faults += major;
	if (!IS_IN_KERNEL(sample->regs) || !is_on_own_stack(task, (const void *)sample->regs.sp))
		return 0;
	if (task->flags & PF_MEMALLOC)
		return KERNEL_RECLAIM;
	if (syscall_code(task))
		return syscall_code(task);
	return (uint64_t)MAJOR_FAULT_WEIGHT * major > minor ? KERNEL_MAJOR_FAULT
							    : KERNEL_MINOR_FAULT;
}

#endif
