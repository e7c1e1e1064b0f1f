/* SPDX-License-Identifier: MIT */
#include "profile/loss.h"

#include <string.h>

static const struct {
	const char *name;
	const char *meaning;
} causes[LOSS_CAUSES] = {
	[LOSS_PATHS] = { "paths", "calls went to [other]: the process has too many paths" },
	[LOSS_DEPTH] = { "depth", "calls went to [other]: they were nested too deeply" },
	[LOSS_THREADS] = { "threads", "calls were not timed: too many threads were alive" },
	[LOSS_NAMES] = { "names", "calls went to [other]: the process has too many span names" },
	[LOSS_LONG_NAMES] = { "longNames", "paths had their names cut to 255 bytes" },
	[LOSS_HISTOGRAM] = { "histogram",
			     "calls are counted and timed, but not in the percentiles" },
	[LOSS_UNBALANCED] = { "unbalanced",
			      "calls were ended for a longjmp, a leave out of order, or a closing probe that never came" },
	[LOSS_INTERRUPTED] = { "interrupted",
			       "calls were not timed: their signal handler had interrupted the runtime" },
	[LOSS_KERNEL_MAP_FULL] = { "kernelMapFull",
				   "calls are missing from kernelCount: the BPF map had no room" },
	[LOSS_KERNEL_NO_STORAGE] = { "kernelNoStorage",
				     "calls are missing from kernelCount: BPF had no memory for the thread" },
	[LOSS_KERNEL_MISMATCH] = { "kernelMismatch",
				   "calls differ between the kernel's count and the runtime's" },
	[LOSS_CORRUPT_ARENA] = { "corruptArena",
				 "records were ignored: the process has overwritten its own counters" },
	[LOSS_LATE_ATTACH] = { "lateAttach",
			       "times a program or library ran unwatched for a moment, before the probes were on it" },
	[LOSS_MISSED_PROCESSES] = { "missedProcesses",
				    "programs with spans could not be attached to" },
	[LOSS_MIXED_THREADS] = { "mixedThreads",
				 "threads came and went too fast to keep apart, and are shown in later ones" },
	[LOSS_KERNEL_EVENTS] = { "kernelEvents",
				 "of the kernel's events are missing: a map or a ring had no room" },
	[LOSS_LABELS] = { "labels", "labels became [other]: their key has too many values" },
	[LOSS_SLOW_CALLS] = { "slowCalls",
			      "slow calls were not kept: there were too many; raise --slow, or use -w" },
	[LOSS_SLOW_STEPS] = { "slowSteps",
			      "slow calls lack their earliest steps: there were too many to remember" },
	[LOSS_TAIL_CALLS] = { "tailCalls",
			      "calls lack the time of their last callee: they ended in a jump before their caller was probed" },
	[LOSS_DEEP_STACKS] = { "deepStacks",
			       "stacks lack their outermost frames, and are under [truncated]: they were too deep, or went through code with no usable unwind table" },
	[LOSS_FIBERS] = { "fibers",
			  "calls were not counted: their thread switches fibers with spans open; put SPANBPF_RESUME and SPANBPF_SUSPEND around each switch, or raise SPANBPF_FIBER_BYTES" },
	[LOSS_STALLED_LOADER] = { "stalledLoader",
				  "times a program stopped counting for a while: spanbpf was stopped or starved, and its lease ran out" },
	[LOSS_TOKENS] = { "tokens",
			  "calls of spanbpf_end had a token that is not open on their thread; end each span once, on the thread that began it" },
	[LOSS_UNREADABLE] = { "unreadable",
			      "calls went to [unreadable]: an argument for their name could not be read" },
	[LOSS_UNOPENED] = { "unopened",
			    "calls are missing: they began before the attach, and the calls inside them lack that parent" },
	[LOSS_BUDGET] = { "budget",
			  "functions or pairs of probes were taken out, to keep within --budget" },
	[LOSS_HIDDEN_ALLOCATIONS] = { "hiddenAllocations",
				      "libraries allocate and free unseen, so the counts are too low and the bytes in use too high: they were opened with RTLD_DEEPBIND or dlmopen" },
	[LOSS_GENERATED_CALLERS] = { "generatedCallers",
				     "calls of patched functions are missing: they came from a JIT compiler's code, which may read its return addresses; leave --patch out to time them with uprobes" },
	[LOSS_BLOCKS] = { "blocks",
			  "blocks are missing from the bytes in use: there were too many to remember" },
};

const char *loss_name(enum loss_cause cause)
{
	return causes[cause].name;
}

const char *loss_meaning(const char *name)
{
	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		if (strcmp(causes[cause].name, name) == 0)
			return causes[cause].meaning;
	return "events were lost";
}
