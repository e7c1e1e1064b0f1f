/* SPDX-License-Identifier: MIT */
#include "collect/causes/sleepers.h"

#include "base/now.h"
#include "os/process_threads.h"

#include <spanbpf.h>
#include <sys/syscall.h>

_Static_assert(sizeof(struct spanbpf_frame) == FRAME_BYTES &&
		       offsetof(struct spanbpf_frame, node) == FRAME_NODE_OFFSET &&
		       offsetof(struct spanbpf_frame, mark) == FRAME_MARK_OFFSET &&
		       offsetof(struct arena_node, start_cycles) == NODE_START_OFFSET &&
		       offsetof(struct arena_node, id) == NODE_ID_OFFSET,
	       "BPF reads frames and nodes");

struct seeding {
	const struct watched_tracee *tracee;
	struct watcher *watcher;
	const struct process_handle *process;
	const struct watched_process *offsets;
	KEYED_ARRAY(uint64_t) top_addresses; /* by the id that a thread has in its own namespace */
};

static uint64_t read_word(const struct seeding *seeding, uint64_t address)
{
	uint64_t word;

	return process_read(seeding->process, address, &word, sizeof(word)) == sizeof(word) ? word
											    : 0;
}

static struct watched_thread describe(const struct seeding *seeding,
				      const struct thread_syscall *call, uint64_t top)
{
	unsigned int watches = seeding->watcher->watches;
	uint64_t node =
		top ? read_word(seeding, top - FRAME_BYTES + FRAME_NODE_OFFSET) : SPAN_ADDRESS_NONE;
	uint64_t now = (uint64_t)clock_nanos(CLOCK_MONOTONIC);
	struct watched_thread thread = {
		.key = { node ? node : top, (uint32_t)seeding->tracee->pid, 0, 0 },
		.process = *seeding->offsets,
		.absent_since = watches & WATCH_SCHED ? now : 0,
		.blocked = true,
		.syscall = call->number >= 0 && call->number < UINT16_MAX
				   ? (uint32_t)call->number + 1
				   : 0,
		.futex = call->number == SYS_futex ? call->argument : 0,
	};

	if (thread.syscall && (watches & WATCH_SYSCALLS)) {
		thread.syscall_since = now;
		thread.key.syscall =
			seeding->tracee->context->options->syscalls ? (uint16_t)thread.syscall : 0;
	}
	return thread;
}

/* /proc gives only the stack pointer and the program counter. The watcher adds the other registers.
 */
static void seed_stack(const struct seeding *seeding, pid_t tid,
		       const struct watched_thread *thread, const struct thread_syscall *call,
		       uint64_t top)
{
	uint64_t bytes = (top ? read_word(seeding, top - FRAME_BYTES + FRAME_MARK_OFFSET) : 0) -
			 call->stack_pointer;
	struct stack_event copy = { .event = { EVENT_BLOCKED_STACK, thread->key.pid, (uint32_t)tid,
					       thread->key.syscall, thread->key.address,
					       thread->absent_since, 0 } };
	ssize_t got = process_read(seeding->process, call->stack_pointer, copy.stack,
				   bytes < STACK_BYTES_MAX ? bytes : STACK_BYTES_MAX);

	copy.is_cut = got == STACK_BYTES_MAX && bytes > STACK_BYTES_MAX;
	copy.in_kernel = STACK_IS_SEED;
	copy.bytes = got > 0 ? (uint32_t)got : 0;
	copy.registers[REGISTER_STACK_POINTER] = call->stack_pointer;
	copy.registers[REGISTER_PROGRAM_COUNTER] = call->address;
	seeding->watcher->type->add_blocked_stack(seeding->watcher, &copy);
}

static void seed_thread(const struct thread_facts *facts, void *context)
{
	const struct seeding *seeding = context;
	const struct session_options *options = seeding->tracee->context->options;
	uint32_t number = key_table_find(&seeding->top_addresses.by_key, facts->own_tid);
	uint64_t top = number ? read_word(seeding, seeding->top_addresses.items[number - 1]) : 0;
	struct watched_thread thread;
	struct thread_syscall call;

	if (!process_thread_is_asleep(seeding->process, facts->tid))
		return;
	call = process_thread_syscall(seeding->process, facts->tid);
	thread = describe(seeding, &call, top);
	if (options->stack_hertz > 0 && options->sched && thread.syscall &&
	    seeding->watcher->type->add_blocked_stack)
		seed_stack(seeding, facts->tid, &thread, &call, top);
	seeding->watcher->type->add_thread(seeding->watcher, facts->tid, &thread);
	if (!process_thread_is_asleep(seeding->process, facts->tid))
		seeding->watcher->type->drop_thread(seeding->watcher, facts->tid, &thread);
}

static int note_stack(uint32_t tid, uint64_t top_address, void *context, struct error *error)
{
	uint64_t *entry = keyed_array_at(&((struct seeding *)context)->top_addresses, tid, error);

	if (entry)
		*entry = top_address;
	return entry ? 0 : -1;
}

int sleepers_seed(const struct watched_tracee *tracee, const struct watched_process *offsets,
		  struct error *error)
{
	struct seeding seeding = { .tracee = tracee,
				   .watcher = tracee->context->watcher,
				   .process = tracee_process(tracee->spans->tracee),
				   .offsets = offsets };
	int result =
		tracee->spans->addresses_are_nodes
			? tracee_visit_stacks(tracee->spans->tracee, note_stack, &seeding, error)
			: 0;

	if (result == 0)
		process_visit_threads(seeding.process, seed_thread, &seeding);
	if (seeding.watcher->type->complete_blocked_stacks)
		seeding.watcher->type->complete_blocked_stacks(seeding.watcher);
	keyed_array_release(&seeding.top_addresses);
	return result;
}
