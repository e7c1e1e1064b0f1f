/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Finds the running thread's span address, and adds amounts to it. The maps are weak symbols, so
 * that all the files that include this header share one of each.
 */
#ifndef CHARGE_BPF_H
#define CHARGE_BPF_H

#include "../pid.bpf.h"

#include <bpf/bpf_tracing.h>
#include <spanbpf/charges.h>
#include <spanbpf/key.h>
#include <spanbpf/sql_text.h>

__weak struct watch_globals globals;
__weak const volatile struct watch_settings settings;

struct function_frame {
	uint64_t stack_pointer; /* at the entry; a span or a pair has that of the function around it
				 */
	uint64_t start;
	uint64_t identity; /* a function's return address, a span's path key, or a pair's stack
			      pointer */
	uint32_t node;
	uint32_t roles;	 /* of the entry; 0 for a span */
	uint32_t source; /* the number of its function or pair */
	uint16_t recipe; /* a pair's, which tells its sites apart */
	uint8_t pair;
	uint8_t repeats; /* how often a pair that never recurs has started again directly inside */
};

/* Frame 0 stands for the root. */
struct function_stack {
	uint64_t depth;
	uint32_t is_throwing, is_in_other;
	uint64_t generation, cpu_nanos; /* as of its last probe */
	/* As bits, the pairs that it has started, and those of which it has taken one to be dead.
	 */
	uint64_t started_pairs, presumed_pairs;
	uint64_t frameless_pairs; /* how many are open beyond a limit */
	struct function_frame frames[PATH_DEPTH_MAX + 1];
	/* A uprobe's program can be preempted, so its working memory must be the thread's own. */
	struct function_probe probe;
	struct made_name name;
	struct sql_reader sql;
};

/* The stacks, by thread id. A stack is too large for the task storage of some kernels. */
__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the engine of --func sets the size */
	__type(key, uint32_t);
	__type(value, struct function_stack);
} function_stacks SEC(".maps");

__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHARGE_PROCESSES_MAX);
	__type(key, uint32_t);
	__type(value, struct watched_process);
} processes SEC(".maps");

/* By thread id. The loader reads it too, for absences and system calls that have not ended. */
__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHARGE_THREADS_MAX);
	__type(key, uint32_t);
	__type(value, struct watched_thread);
} threads SEC(".maps");

__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CHARGE_KEYS_MAX);
	__type(key, struct charge_key);
	__type(value, struct charges);
} charge_totals SEC(".maps");

/* Not static, so that its loop is verified once. */
__weak __noinline uint32_t local_number(uint64_t pid)
{
	return settings.pid_namespace ? number_in((struct pid *)pid, settings.pid_namespace) : 0;
}

/* Every id here is as the loader sees it. On the host that costs nothing. */
static __always_inline uint32_t pid_of(const struct task_struct *task)
{
	return settings.pid_namespace
		       ? local_number((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid))
		       : (uint32_t)task->tgid;
}

static __always_inline uint32_t tid_of(const struct task_struct *task)
{
	return settings.pid_namespace ? local_number((uint64_t)BPF_CORE_READ(task, thread_pid))
				      : (uint32_t)task->pid;
}

/* The PID above the thread's id. */
static __always_inline uint64_t current_ids(void)
{
	const struct task_struct *task;

	if (!settings.pid_namespace)
		return bpf_get_current_pid_tgid();
	task = bpf_get_current_task_btf();
	return (uint64_t)pid_of(task) << 32 | tid_of(task);
}

static __always_inline int may_be_watched(uint32_t pid)
{
	return globals.filter[pid % CHARGE_FILTER_SIZE] != 0;
}

static __always_inline struct watched_process *process_of(const struct task_struct *task)
{
	uint32_t pid = pid_of(task);

	return bpf_map_lookup_elem(&processes, &pid);
}

/* The PID that the running process's events go under. */
static __always_inline uint32_t current_owner(void)
{
	uint32_t pid = current_ids() >> 32;
	const struct watched_process *process = bpf_map_lookup_elem(&processes, &pid);

	return process ? process->owner : pid;
}

static __always_inline struct watched_thread *thread_of(const struct task_struct *task)
{
	uint32_t tid = tid_of(task);

	return bpf_map_lookup_elem(&threads, &tid);
}

static __always_inline struct function_stack *function_stack_of(const struct task_struct *task)
{
	uint32_t tid = tid_of(task);

	return bpf_map_lookup_elem(&function_stacks, &tid);
}

static __always_inline void lose_event(void)
{
	__sync_fetch_and_add(&globals.lost_events, 1);
}

/* `blank` is what a new entry holds. */
static __always_inline void *find_or_add(void *map, const void *key, const void *blank)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, blank, BPF_NOEXIST);
	value = bpf_map_lookup_elem(map, key);
	if (!value)
		lose_event();
	return value;
}

/*
 * A worker that the kernel runs in the process, as for io_uring, has the thread pointer of the
 * thread that started it, but is in none of its spans.
 */
static __always_inline int is_kernel_worker(const struct task_struct *task)
{
	return (task->flags & (PF_IO_WORKER | PF_USER_WORKER)) != 0;
}

/* Returns NULL for those, for an unwatched process, and for a thread that is exiting. */
static __always_inline struct watched_thread *watch_thread(const struct task_struct *task)
{
	struct watched_thread *thread = thread_of(task), blank = { 0 };
	struct watched_process *process =
		thread || (task->flags & PF_EXITING) ? 0 : process_of(task);
	uint32_t tid = tid_of(task);

	if (is_kernel_worker(task))
		return 0;
	if (!process)
		return thread;
	blank.process = *process;
	blank.key.pid = process->owner;
	return find_or_add(&threads, &tid, &blank);
}

static __always_inline struct function_frame *frame_at(struct function_stack *stack, uint64_t depth)
{
	/* Makes the verifier see the bound on the very value that indexes the stack. */
	__asm__ __volatile__("" : "+r"(depth));
	if (depth > PATH_DEPTH_MAX)
		depth = 0;
	return &stack->frames[depth];
}

/* There are eight buckets for each power of two. The loader uses each bucket's mean duration. */
static __always_inline uint16_t bucket_of(uint64_t nanos)
{
	uint64_t power = 0;

	/* This has no branch, which would multiply the paths that the verifier follows. */
	for (uint64_t step = 32; step; step /= 2) {
		uint64_t rest = 7 - (nanos >> power >> step);

		__asm__ __volatile__("" : "+r"(rest));
		power += step * (rest >> 63);
	}
	return (uint16_t)(8 * power + (nanos >> power));
}

/* Returns 0 if the page is not in memory. */
static __always_inline uint64_t read_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Returns the node of the frame that is `depth` below the first free one, or 0. */
static __always_inline uint64_t node_below(uint64_t top, uint64_t depth)
{
	return read_word(top - depth * FRAME_BYTES + FRAME_NODE_OFFSET);
}

/*
 * `task` must be the running task. While the runtime works on the top frame, that frame has no
 * node. The span address is then the enclosing span's if `in_runtime_too`, and otherwise 0.
 */
static __always_inline struct charge_key
find_charge_key(struct task_struct *task, struct watched_thread *thread, int in_runtime_too)
{
	struct charge_key key = { SPAN_ADDRESS_NONE, thread->process.owner, 0, 0 };
	uint64_t top;

	if (settings.kernel_keeps_spans) {
		struct function_stack *stack = function_stack_of(task);

		key.address =
			SPAN_ADDRESS_IN_KERNEL | (stack ? frame_at(stack, stack->depth)->node : 0);
		return key;
	}
	/* A plugin may bring a runtime, and the loader may make an heir its own owner. */
	if (!thread->process.top_offset || key.pid != pid_of(task)) {
		struct watched_process *process = process_of(task);

		if (process)
			thread->process = *process;
		key.pid = thread->process.owner;
		if (!thread->process.top_offset)
			return key;
	}
	top = read_word(THREAD_POINTER(task) + thread->process.top_offset);
	if (!top)
		return key;
	key.address = node_below(top, 1);
	if (key.address)
		return key;
	key.address = node_below(top, 2);
	if (!key.address)
		key.address = top;
	else if (!in_runtime_too)
		key.address = 0;
	return key;
}

static __always_inline struct charges *charges_at(const struct charge_key *key)
{
	struct charges blank = { 0 };

	return find_or_add(&charge_totals, key, &blank);
}

#endif
