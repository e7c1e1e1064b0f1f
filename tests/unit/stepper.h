/* SPDX-License-Identifier: MIT */
/*
 * Runs a signal handler at a chosen instruction of this very program. A first run single-steps the
 * code between stepper_begin and stepper_end, and lists its instructions. Each later run puts a
 * breakpoint on one of them. Only x86-64 lets a program step itself.
 */
#ifndef TESTS_STEPPER_H
#define TESTS_STEPPER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define STEPS_MAX 4096
#define TRAP_FLAG 0x100
#define BREAKPOINT 0xcc

/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's */
extern uint8_t __executable_start[], etext[];

static struct {
	/* While this is set, instructions are listed, if it returns true at them. */
	bool (*lists)(void);
	uint8_t *steps[STEPS_MAX];
	int step_count;
	/* Otherwise the handler runs at this step, and at `repeats` instructions after it. */
	void (*handler)(void);
	int step, repeats;
	bool has_handled;
	uint8_t *armed, saved;
	int repeats_left;
} stepper;

static inline void stepper_disarm(void)
{
	if (stepper.armed)
		*stepper.armed = stepper.saved;
	stepper.armed = NULL;
}

static inline void stepper_list(uint8_t *address)
{
	for (int step = 0; step < stepper.step_count; step++)
		if (stepper.steps[step] == address)
			return;
	if (address >= __executable_start && address < etext && stepper.step_count < STEPS_MAX)
		stepper.steps[stepper.step_count++] = address;
}

static inline void stepper_on_trap(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)number;
	(void)info;
	if (stepper.lists) {
		if (stepper.lists())
			stepper_list((uint8_t *)registers[REG_RIP]);
		return;
	}
	registers[REG_RIP] -= stepper.armed != NULL;
	stepper_disarm();
	registers[REG_EFL] &= ~TRAP_FLAG;
	registers[REG_EFL] |= stepper.repeats_left-- > 0 ? TRAP_FLAG : 0;
	stepper.has_handled = true;
	stepper.handler();
}

static inline __attribute__((always_inline)) void stepper_set_flag(uint64_t flag)
{
	__builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG) |
				       flag);
}

static __attribute__((noinline)) void stepper_begin(void)
{
	if (stepper.lists) {
		stepper_set_flag(TRAP_FLAG);
		return;
	}
	stepper.repeats_left = stepper.repeats;
	stepper.armed = stepper.steps[stepper.step];
	stepper.saved = *stepper.armed;
	*stepper.armed = BREAKPOINT;
}

static __attribute__((noinline)) void stepper_end(void)
{
	stepper_set_flag(0);
	stepper_disarm();
}

/* This leaves all of the program's code writable. */
static inline int stepper_set_up(void)
{
	const struct sigaction action = { .sa_sigaction = stepper_on_trap, .sa_flags = SA_SIGINFO };

	return mprotect(__executable_start, (size_t)(etext - __executable_start),
			PROT_READ | PROT_WRITE | PROT_EXEC) ||
	       sigaction(SIGTRAP, &action, NULL);
}

#endif
