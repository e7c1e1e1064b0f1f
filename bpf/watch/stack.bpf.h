/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Copies the running thread's registers and stack, for the loader to unwind. */
#ifndef STACK_BPF_H
#define STACK_BPF_H

#include "ring.bpf.h"

#define STACK_PAGE_BYTES 4096
#define STACK_SPAN_MAX (1ULL << 30)

#if defined(__TARGET_ARCH_x86)
#define USER_REGISTER_BYTES sizeof(struct pt_regs)
#define USER_STACK_POINTER(registers) ((registers)->sp)
#else
#define USER_REGISTER_BYTES (STACK_REGISTER_WORDS * sizeof(uint64_t))
#define USER_STACK_POINTER(registers) ((registers)->user_regs.sp)
#endif

/* One buffer for each CPU. The programs that use it run with interrupts off. */
__weak struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct stack_event);
} stack_scratch SEC(".maps");

/* The stack at which each thread last blocked, by thread id. */
__weak struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 8192);
	__type(key, uint32_t);
	__type(value, struct stack_event);
} blocked_stacks SEC(".maps");

static __always_inline struct stack_event *scratch_stack(void)
{
	uint32_t cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&stack_scratch, &cpu);
}

/* A task has no user stack while it gives up its memory, in an exit or an exec. */
static __always_inline int has_stack(const struct task_struct *task)
{
	return !(task->flags & PF_EXITING) && task->mm->start_stack;
}

/* Returns an address in the scope of the innermost span, or 0. */
static __always_inline uint64_t innermost_mark(struct task_struct *task,
					       const struct watched_thread *thread)
{
	struct function_stack *stack;

	if (!settings.kernel_keeps_spans)
		return thread->process.top_offset
			       ? read_word(read_word(THREAD_POINTER(task) +
						     thread->process.top_offset) -
					   FRAME_BYTES + FRAME_MARK_OFFSET)
			       : 0;
	stack = function_stack_of(task);
	return stack ? frame_at(stack, stack->depth)->stack_pointer : 0;
}

/* The copy ends at the span's mark, or else at glibc's thread data, just above the stack. */
static __always_inline uint64_t stack_bytes(struct task_struct *task,
					    const struct watched_thread *thread,
					    uint64_t stack_pointer)
{
	uint64_t bytes = innermost_mark(task, thread) - stack_pointer;
	uint64_t to_main_top = task->mm->start_stack + sizeof(uint64_t) - stack_pointer;

	if (bytes >= STACK_SPAN_MAX)
		bytes = THREAD_POINTER(task) - stack_pointer;
	return bytes < to_main_top ? bytes : to_main_top;
}

/* A page that is not in memory, such as a buffer that was never used, reads as zeros. */
static __always_inline void copy_stack(struct stack_event *copy, struct task_struct *task,
				       const struct watched_thread *thread)
{
	struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
	uint64_t stack_pointer = USER_STACK_POINTER(registers);
	uint64_t bytes = stack_bytes(task, thread, stack_pointer), done = 0;

	bpf_probe_read_kernel(copy->registers, USER_REGISTER_BYTES, registers);
#if defined(__TARGET_ARCH_x86)
	bpf_probe_read_user(copy->red_zone, STACK_RED_ZONE_BYTES,
			    (void *)(stack_pointer - STACK_RED_ZONE_BYTES));
#endif
	copy->kernel_frames = 0;
	copy->is_cut = bytes > STACK_BYTES_MAX;
	bytes = bytes < STACK_BYTES_MAX ? bytes : STACK_BYTES_MAX;
	copy->bytes = (uint32_t)bytes;
	for (int page = 0; page <= STACK_BYTES_MAX / STACK_PAGE_BYTES && done < bytes; page++) {
		uint64_t piece = STACK_PAGE_BYTES - (stack_pointer + done) % STACK_PAGE_BYTES;

		piece = piece < bytes - done ? piece : bytes - done;
		/* Makes the verifier see the bounds on the very values that it uses. */
		__asm__ __volatile__("" : "+r"(piece), "+r"(done));
		if (piece > STACK_PAGE_BYTES || done > STACK_BYTES_MAX)
			return;
		bpf_probe_read_user(copy->stack + done, piece, (void *)(stack_pointer + done));
		done += piece;
	}
}

#define KERNEL_STACK_BYTES (STACK_KERNEL_FRAMES_MAX * sizeof(uint64_t))

/* Give the context of a program that runs in the thread, or else the task of a sleeping thread. */
static __always_inline void copy_kernel_stack(struct stack_event *copy, void *context,
					      struct task_struct *sleeper)
{
	uint64_t offset = STACK_KERNEL_OFFSET((uint64_t)copy->bytes);
	long bytes;

	__asm__ __volatile__("" : "+r"(offset));
	if (!settings.kernel_stacks || offset > STACK_BYTES_MAX)
		return;
	bytes = sleeper ? bpf_get_task_stack(sleeper, copy->stack + offset, KERNEL_STACK_BYTES, 0)
			: bpf_get_stack(context, copy->stack + offset, KERNEL_STACK_BYTES, 0);
	copy->kernel_frames = bytes > 0 ? (uint64_t)bytes / sizeof(uint64_t) : 0;
}

static __always_inline void send_stack(struct stack_event *copy)
{
	uint64_t bytes =
		STACK_KERNEL_OFFSET((uint64_t)copy->bytes) + copy->kernel_frames * sizeof(uint64_t);

	__asm__ __volatile__("" : "+r"(bytes));
	if (bytes <= STACK_BYTES_MAX + KERNEL_STACK_BYTES)
		ring_send(copy, __builtin_offsetof(struct stack_event, stack) + bytes);
}

#endif
