/* SPDX-License-Identifier: MIT */
#include "elf_helper/unwinding.h"

#include "base/now.h"
#include "base/quantity.h"
#include "elf_helper/dwfl_file.h"

#include <elfutils/version.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREAD_ID 1
/*
 * A crafted table can take any amount of time. So each stack and each frame earns some CPU time,
 * many times what a compiler's tables need, and stacks are cut short while the balance is negative.
 */
#define STACK_CREDIT_NANOS NANOS_PER_MILLI
#define FRAME_CREDIT_NANOS 20000
#define CREDIT_NANOS_MAX (2 * NANOS_PER_SECOND)
/* When memory runs out, libdw is started again if it has cached more than this. */
#define CACHE_BYTES_MAX (64UL << 20)

/* For each of DWARF's registers, its index in struct pt_regs. */
#if defined(__x86_64__)
static const uint8_t register_indexes[] = {
	10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16
};
#define REGISTERS sizeof(register_indexes)
#define INDEX_OF(number) register_indexes[number]
#else
#define REGISTERS 32
#define INDEX_OF(number) (number)
#endif

struct mapped_file {
	struct mapped_file *next;
	struct elf_file file;
	uint64_t bias;
	bool is_reported; /* to the current Dwfl */
};

struct unwinding {
	struct mapped_file *files, **last_link;
	Dwfl *dwfl;
	bool is_attached, has_unreported_files;
	int64_t credit_nanos, deadline_nanos;

	/* The stack that is being unwound. */
	const struct stack_event *copy;
	uint64_t addresses[UNWIND_FRAMES_MAX];
	uint32_t count;
	bool is_cut;
	Dwarf_Word stack_pointer; /* of the last frame */
};

static pid_t next_thread(Dwfl *dwfl, void *unwinding, void **thread)
{
	bool is_first = !*thread;

	(void)dwfl;
	*thread = unwinding;
	return is_first ? THREAD_ID : 0;
}

/*
 * The copy ends inside the frame of the innermost span, so unwinding ends there too. The copy of
 * a fiber's stack runs on into other memory. Frames are lost only if they reach a cut copy's end.
 */
static bool read_stack(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	struct unwinding *unwinding = context;
	const struct stack_event *copy = unwinding->copy;
	uint64_t offset = address - copy->registers[REGISTER_STACK_POINTER];

	(void)dwfl;
	if (offset >= copy->bytes || copy->bytes - offset < sizeof(*word)) {
		unwinding->is_cut |= copy->is_cut;
		return false;
	}
	memcpy(word, copy->stack + offset, sizeof(*word));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct stack_event *copy = ((struct unwinding *)context)->copy;
	Dwarf_Word registers[REGISTERS];

	for (size_t number = 0; number < REGISTERS; number++)
		registers[number] = copy->registers[INDEX_OF(number)];
	dwfl_thread_state_register_pc(thread, copy->registers[REGISTER_PROGRAM_COUNTER]);
	return dwfl_thread_state_registers(thread, 0, REGISTERS, registers);
}

/*
 * On aarch64 a return address lies at the bottom of its frame, or in a register, so the caller of
 * the function that holds the span can be read too. A frame that leads to itself ends the stack as
 * well.
 */
static bool is_past_the_copy(struct unwinding *unwinding, Dwfl_Frame *frame, uint64_t address)
{
#if defined(__aarch64__) && _ELFUTILS_PREREQ(0, 188)
	const struct stack_event *copy = unwinding->copy;
	uint64_t last = unwinding->stack_pointer;

	if (dwfl_frame_reg(frame, REGISTER_STACK_POINTER, &unwinding->stack_pointer) != 0 ||
	    !unwinding->count)
		return false;
	return unwinding->stack_pointer - copy->registers[REGISTER_STACK_POINTER] >= copy->bytes ||
	       (unwinding->stack_pointer == last &&
		address == unwinding->addresses[unwinding->count - 1]);
#else
	(void)unwinding, (void)frame, (void)address;
	return false;
#endif
}

/* A return address may be past the end of the function that made the call. */
static int take_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinding *unwinding = context;
	Dwarf_Addr address;
	bool is_interrupted;

	if (!dwfl_frame_pc(frame, &address, &is_interrupted))
		return DWARF_CB_ABORT;
	if (is_past_the_copy(unwinding, frame, address - !is_interrupted)) {
		unwinding->is_cut |= unwinding->copy->is_cut;
		return DWARF_CB_ABORT;
	}
	unwinding->addresses[unwinding->count++] = address - !is_interrupted;
	if (unwinding->count < UNWIND_FRAMES_MAX &&
	    clock_nanos(CLOCK_MONOTONIC) < unwinding->deadline_nanos)
		return DWARF_CB_OK;
	unwinding->is_cut = true;
	return DWARF_CB_ABORT;
}

struct unwinding *unwinding_new(void)
{
	struct unwinding *unwinding = calloc(1, sizeof(*unwinding));

	if (unwinding) {
		unwinding->last_link = &unwinding->files;
		unwinding->credit_nanos = CREDIT_NANOS_MAX;
	}
	return unwinding;
}

void unwinding_add(struct unwinding *unwinding, int descriptor, uint64_t bias)
{
	struct mapped_file *added = calloc(1, sizeof(*added));

	if (!added || elf_file_open(&added->file, descriptor) != ANSWER_OK) {
		free(added);
		close(descriptor);
		return;
	}
	added->bias = bias;
	*unwinding->last_link = added;
	unwinding->last_link = &added->next;
	unwinding->has_unreported_files = true;
}

static void restart_libdw(struct unwinding *unwinding)
{
	dwfl_end(unwinding->dwfl);
	unwinding->dwfl = NULL;
	unwinding->is_attached = false;
	unwinding->has_unreported_files = true;
	for (struct mapped_file *each = unwinding->files; each; each = each->next)
		each->is_reported = false;
}

void unwinding_forget(struct unwinding *unwinding)
{
	restart_libdw(unwinding);
	while (unwinding->files) {
		struct mapped_file *first = unwinding->files;

		unwinding->files = first->next;
		close(first->file.descriptor);
		elf_file_close(&first->file);
		free(first);
	}
	unwinding->last_link = &unwinding->files;
}

static void report_files(struct unwinding *unwinding)
{
	static const Dwfl_Thread_Callbacks callbacks = { .next_thread = next_thread,
							 .memory_read = read_stack,
							 .set_initial_registers = set_registers };

	if (!unwinding->dwfl)
		unwinding->dwfl = dwfl_file_begin(FOR_UNWINDING);
	if (!unwinding->dwfl)
		return;
	dwfl_report_begin_add(unwinding->dwfl);
	for (struct mapped_file *each = unwinding->files; each; each = each->next) {
		if (!each->is_reported)
			dwfl_file_report(unwinding->dwfl, &each->file, each->bias);
		each->is_reported = true;
	}
	dwfl_report_end(unwinding->dwfl, NULL, NULL);
	/* libdw learns the architecture from the file that it is given here. */
	for (struct mapped_file *each = unwinding->files; each && !unwinding->is_attached;
	     each = each->next)
		unwinding->is_attached = dwfl_attach_state(unwinding->dwfl, each->file.elf,
							   THREAD_ID, &callbacks, unwinding);
	unwinding->has_unreported_files = false;
}

static void walk_frames(struct unwinding *unwinding)
{
	int64_t start = clock_nanos(CLOCK_THREAD_CPUTIME_ID);

	unwinding->deadline_nanos = clock_nanos(CLOCK_MONOTONIC) + unwinding->credit_nanos;
	errno = 0;
	dwfl_getthread_frames(unwinding->dwfl, THREAD_ID, take_frame, unwinding);
	if (errno == ENOMEM) {
		struct mallinfo2 heap = mallinfo2();

		unwinding->is_cut = true;
		if (heap.uordblks + heap.hblkhd > CACHE_BYTES_MAX)
			restart_libdw(unwinding);
	}
	unwinding->credit_nanos += (int64_t)unwinding->count * FRAME_CREDIT_NANOS -
				   (clock_nanos(CLOCK_THREAD_CPUTIME_ID) - start);
}

static void unwind(struct unwinding *unwinding, const struct stack_event *copy)
{
	if (unwinding->has_unreported_files)
		report_files(unwinding);
	unwinding->credit_nanos += STACK_CREDIT_NANOS;
	if (unwinding->credit_nanos > CREDIT_NANOS_MAX)
		unwinding->credit_nanos = CREDIT_NANOS_MAX;
	unwinding->copy = copy;
	unwinding->count = 0;
	unwinding->is_cut = unwinding->credit_nanos <= 0;
	if (unwinding->is_attached && unwinding->credit_nanos > 0)
		walk_frames(unwinding);
	if (!unwinding->count)
		unwinding->addresses[unwinding->count++] =
			copy->registers[REGISTER_PROGRAM_COUNTER];
}

void unwinding_answer(struct unwinding *unwinding, const void *copies, size_t bytes, FILE *out)
{
	struct blob_builder stacks = { 0 };

	for (size_t done = 0; done < bytes; done += stack_copy_bytes(unwinding->copy)) {
		unwind(unwinding, (const void *)((const char *)copies + done));
		blob_add(&stacks, &(struct unwound_stack){ unwinding->count, unwinding->is_cut },
			 sizeof(struct unwound_stack));
		blob_add(&stacks, unwinding->addresses, unwinding->count * sizeof(uint64_t));
	}
	if (answer_from_builder(out, &stacks) != ANSWER_OK)
		answer_begin(out, ANSWER_TOO_LARGE, 0);
}
