/* SPDX-License-Identifier: MIT */
/* Unwinds from a signal at each instruction of some patched calls. It needs -fnon-call-exceptions.
 */
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <execinfo.h>
#include <sys/mman.h>

#define WHOLE extern "C" __attribute__((noinline))

static volatile int sink;
static void *outermost;
static long steps, cut_stacks;

WHOLE int f_loads(const int *address)
{
	return *address + sink;
}

WHOLE int f_catches(const int *address)
{
	try {
		return *address + f_loads(address);
	} catch (int) {
		return -2;
	}
}

WHOLE int f_branches(int number)
{
	return number ? f_loads(&number) + 1 : 0;
}

WHOLE int f_calls(int number)
{
	return f_branches(number) + 1;
}

static void throw_fault(int)
{
	throw 1;
}

static void look_at_stack(int)
{
	void *frames[64];
	void **end = frames + backtrace(frames, 64);

	steps++;
	cut_stacks += std::find(frames, end, outermost) == end;
}

/* While the trap flag is set, each instruction raises SIGTRAP. */
WHOLE void flip_trap_flag();
__asm__(".text\nflip_trap_flag: .cfi_startproc\n"
	"pushf\n.cfi_adjust_cfa_offset 8\nxorw $0x100, (%rsp)\npopf\n.cfi_adjust_cfa_offset -8\n"
	"ret\n.cfi_endproc");

WHOLE void step_through()
{
	outermost = __builtin_return_address(0);
	flip_trap_flag();
	sink = f_calls(sink + 1) + f_branches(sink);
	flip_trap_flag();
	sink = 0;
}

int main()
{
	struct sigaction on_fault = {};
	const int *nowhere =
		static_cast<int *>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	on_fault.sa_handler = throw_fault;
	on_fault.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &on_fault, nullptr);
	try {
		sink = f_loads(nowhere);
	} catch (int) {
		std::printf("caught outside, and inside: %d\n", f_catches(nowhere));
	}
	look_at_stack(0); /* which loads the unwinder */
	cut_stacks = 0;
	std::signal(SIGTRAP, look_at_stack);
	for (int round = 0; round < 3; round++)
		step_through();
	std::printf("stepped: %d; cut stacks: %ld\n", steps > 30, cut_stacks);
}
