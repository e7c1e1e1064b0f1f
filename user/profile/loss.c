/* SPDX-License-Identifier: MIT */
#include "profile/loss.h"

#include <string.h>

static const struct {
	const char *name;
	const char *meaning; /* with "{for one|for more}" where the count changes the words */
} causes[LOSS_CAUSES] = {
	[LOSS_PATHS] = { "paths", "call{|s} went to [other]: the process has too many paths" },
	[LOSS_DEPTH] = { "depth",
			 "call{|s} went to [other]: {it was|they were} nested too deeply" },
	[LOSS_THREADS] = { "threads",
			   "call{ was|s were} not timed: too many threads were alive, or a signal handler had just forked" },
	[LOSS_NAMES] = { "names", "call{|s} went to [other]: the process has too many span names" },
	[LOSS_LONG_NAMES] = { "longNames",
			      "{path had its name|paths had their names} cut to 255 bytes" },
	[LOSS_HISTOGRAM] = { "histogram",
			     "call{ is|s are} counted and timed, but not in the percentiles" },
	[LOSS_UNBALANCED] = { "unbalanced",
			      "call{ was|s were} ended for a longjmp, a leave out of order, or a closing probe that never came" },
	[LOSS_INTERRUPTED] = { "interrupted",
			       "call{ was|s were} not timed: {its|their} signal handler had interrupted the runtime" },
	[LOSS_KERNEL_MAP_FULL] = { "kernelMapFull",
				   "call{ is|s are} missing from kernelCount: the BPF map had no room" },
	[LOSS_KERNEL_NO_STORAGE] = { "kernelNoStorage",
				     "call{ is|s are} missing from kernelCount: BPF had no memory for the thread" },
	[LOSS_KERNEL_MISMATCH] = { "kernelMismatch",
				   "call{ differs|s differ} between the kernel's count and the runtime's" },
	[LOSS_CORRUPT_ARENA] = { "corruptArena",
				 "record{ was|s were} ignored: the process has overwritten its own counters" },
	[LOSS_LATE_ATTACH] = { "lateAttach",
			       "time{|s} a program or library ran unwatched for a moment, before the probes were on it" },
	[LOSS_MISSED_PROCESSES] = { "missedProcesses",
				    "program{|s} with spans could not be attached to" },
	[LOSS_MIXED_THREADS] = { "mixedThreads",
				 "thread{|s} came and went too fast to keep apart, and {is shown in a later one|are shown in later ones}" },
	[LOSS_KERNEL_EVENTS] = { "kernelEvents",
				 "of the kernel's events {is|are} missing: a map or a ring had no room" },
	[LOSS_LABELS] = { "labels",
			  "label{|s} became [other]: {its|their} key has too many values" },
	[LOSS_SLOW_CALLS] = { "slowCalls",
			      "slow call{ was|s were} not kept: there were too many; raise --slow, or use -w" },
	[LOSS_SLOW_STEPS] = { "slowSteps",
			      "slow call{ lacks its|s lack their} earliest steps: there were too many to remember" },
	[LOSS_TAIL_CALLS] = { "tailCalls",
			      "call{ lacks|s lack} the time of {its|their} last callee: {it|they} ended in a jump before {its|their} caller was probed" },
	[LOSS_DEEP_STACKS] = { "deepStacks",
			       "stack{ lacks its|s lack their} outermost frames, and {is|are} under [truncated]: {it was|they were} too deep, or went through code with no usable unwind table" },
	[LOSS_FIBERS] = { "fibers",
			  "call{ was|s were} not counted: {its|their} thread switches fibers with spans open; put SPANBPF_RESUME and SPANBPF_SUSPEND around each switch, or raise SPANBPF_FIBER_BYTES" },
	[LOSS_STALLED_LOADER] = { "stalledLoader",
				  "time{|s} a program stopped counting for a while: spanbpf was stopped or starved, and its lease ran out" },
	[LOSS_TOKENS] = { "tokens",
			  "call{|s} of spanbpf_end had a token that is not open on {its|their} thread; end each span once, on the thread that began it" },
	[LOSS_UNREADABLE] = { "unreadable",
			      "call{|s} went to [unreadable]: an argument for {its|their} name could not be read" },
	[LOSS_UNOPENED] = { "unopened",
			    "call{ is|s are} missing: {it|they} began before the attach, and the calls inside {it|them} lack that parent" },
	[LOSS_BUDGET] = { "budget",
			  "{function or pair of probes was|functions or pairs of probes were} taken out, to keep within --budget" },
	[LOSS_HIDDEN_ALLOCATIONS] = { "hiddenAllocations",
				      "{library allocates and frees|libraries allocate and free} unseen, so the counts are too low and the bytes in use too high: {it was|they were} opened with RTLD_DEEPBIND or dlmopen" },
	[LOSS_GENERATED_CALLERS] = { "generatedCallers",
				     "{call of a patched function is|calls of patched functions are} missing: {it|they} came from a JIT compiler's code, which may read its return addresses; leave --patch out to time {it|them} with uprobes" },
	[LOSS_BLOCKS] = { "blocks",
			  "block{ is|s are} missing from the bytes in use: there were too many to remember" },
};

const char *loss_name(enum loss_cause cause)
{
	return causes[cause].name;
}

static const char *meaning_of(const char *name)
{
	for (int cause = 0; cause < LOSS_CAUSES; cause++)
		if (strcmp(causes[cause].name, name) == 0)
			return causes[cause].meaning;
	return "event{ was|s were} lost";
}

struct loss_meaning loss_meaning(const char *name, bool is_one)
{
	struct loss_meaning meaning = { "" };
	size_t length = 0;
	bool is_skipped = false;

	for (const char *next = meaning_of(name); *next && length + 1 < sizeof(meaning.text);
	     next++) {
		if (strchr("{|}", *next))
			is_skipped = *next == (is_one ? '|' : '{');
		else if (!is_skipped)
			meaning.text[length++] = *next;
	}
	return meaning;
}
