/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The kernel's types and constants that the BPF programs use. CO-RE places task fields. */
#ifndef __VMLINUX_H__ /* libbpf's headers test for this name */
#define __VMLINUX_H__

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef __u8 uint8_t;
typedef __u16 uint16_t;
typedef __u32 uint32_t;
typedef __u64 uint64_t;

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_HASH = 5,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_TASK_STORAGE = 29,
};

enum {
	BPF_ANY = 0,
	BPF_NOEXIST = 1
};
enum {
	BPF_F_NO_PREALLOC = 1,
	BPF_F_MMAPABLE = 1 << 10
};
enum {
	BPF_LOCAL_STORAGE_GET_F_CREATE = 1
};

enum {
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2
};

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_MEMALLOC 0x800
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000
#define TASK_UNINTERRUPTIBLE 0x2

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#if defined(__TARGET_ARCH_x86)
struct thread_struct {
	unsigned long fsbase;
};
#define THREAD_POINTER(task) ((task)->thread.fsbase)
#else
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#endif

struct mm_struct {
	unsigned long start_stack;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	struct mm_struct *oom_mm;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct cfs_bandwidth {
	__s64 period;
	uint64_t quota;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct cfs_rq {
	int throttle_count;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	uint64_t sum_exec_runtime, prev_sum_exec_runtime;
};

struct task_struct {
	struct sched_entity se;
	struct mm_struct *mm;
	struct signal_struct *signal;
	void *stack;
	unsigned int flags;
	unsigned int in_iowait : 1, in_memstall : 1;
	unsigned long min_flt, maj_flt;
	int pid, tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct task_group *sched_task_group;
	char comm[16];
	struct thread_struct thread;
};

struct bpf_iter__task {
	struct task_struct *task;
};
#pragma clang attribute pop

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};
/* The number is negative in an interrupt or a fault. */
#define SYSCALL_NUMBER(registers) ((int)(registers)->orig_ax)
#define SYSCALL_ARGUMENT(registers) ((registers)->di)
#define IS_IN_KERNEL(sampled) (!((sampled).cs & 3))
#define SYSCALL_FUTEX 202
#define SYSCALL_EXIT 60
/* write, writev, sendto, sendmsg or sendmmsg */
#define SYSCALL_SENDS(number) \
	((number) == 1 || (number) == 20 || (number) == 44 || (number) == 46 || (number) == 307)
#define SYSCALL_SLEEPS(number) ((number) == 35 || (number) == 230)
#else
struct user_pt_regs {
	__u64 regs[31];
	__u64 sp, pc, pstate;
};
struct pt_regs {
	struct user_pt_regs user_regs;
	__u64 orig_x0;
	int syscallno;
};
#define SYSCALL_NUMBER(registers) ((registers)->syscallno)
#define SYSCALL_ARGUMENT(registers) ((registers)->orig_x0)
#define IS_IN_KERNEL(sampled) ((sampled).pstate & 0xf)
#define SYSCALL_FUTEX 98
#define SYSCALL_EXIT 93
#define SYSCALL_SENDS(number) \
	((number) == 64 || (number) == 66 || (number) == 206 || (number) == 211 || (number) == 269)
#define SYSCALL_SLEEPS(number) ((number) == 101 || (number) == 115)
#endif

struct bpf_perf_event_data {
#if defined(__TARGET_ARCH_x86)
	struct pt_regs regs;
#else
	struct user_pt_regs regs;
#endif
	__u64 sample_period;
};

#endif
