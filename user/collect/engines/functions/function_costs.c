/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/function_costs.h"

#include "base/array.h"
#include "base/now.h"
#include "collect/engines/functions/function_programs.h"
#include "collect/kernel/calibrate.h"
#include "os/own_code.h"

#include <bpf/bpf.h>
#include <spanbpf/functions.h>
#include <unistd.h>

#define ROUNDS 15
#define CALLS_A_ROUND 40

/*
 * Two functions to calibrate with. The kernel emulates both probes of the first, and steps those of
 * the second.
 */
void spanbpf_cheap_entry(void), spanbpf_cheap_return(void), spanbpf_dear_entry(void),
	spanbpf_dear_return(void);

#if defined(__x86_64__)
#define CHEAP_INSTRUCTION "nop"
#define DEAR_INSTRUCTION "mov %rdi, %rax"
#else
#define CHEAP_INSTRUCTION "b 1f\n1:"
#define DEAR_INSTRUCTION "mov x0, x1"
#endif

__asm__(".pushsection .text\n"
	".balign 16\n"
	".globl spanbpf_cheap_entry, spanbpf_cheap_return, spanbpf_dear_entry, spanbpf_dear_return\n"
	".hidden spanbpf_cheap_entry, spanbpf_cheap_return, spanbpf_dear_entry, spanbpf_dear_return\n"
	"spanbpf_cheap_entry: " CHEAP_INSTRUCTION "\n"
	"spanbpf_cheap_return: " CHEAP_INSTRUCTION "\nret\n"
	"spanbpf_dear_entry: " DEAR_INSTRUCTION "\n"
	"spanbpf_dear_return: " DEAR_INSTRUCTION "\nret\n"
	".popsection\n");

static double median_nanos(void (*function)(void))
{
	int64_t rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		int64_t start = clock_nanos(CLOCK_MONOTONIC);

		for (int call = 0; call < CALLS_A_ROUND; call++)
			function();
		rounds[round] = clock_nanos(CLOCK_MONOTONIC) - start;
	}
	return calibrate_median(rounds, ROUNDS) / CALLS_A_ROUND;
}

static int probe_own_code(const struct watcher *watcher, int own_file, struct uprobes *uprobes,
			  struct error *error)
{
	const struct {
		void (*code)(void);
		uint32_t roles;
	} probes[] = { { spanbpf_cheap_entry, ROLE_ENTRY },
		       { spanbpf_cheap_return, ROLE_RETURN },
		       { spanbpf_dear_entry, ROLE_ENTRY | PROBE_IS_STEPPED },
		       { spanbpf_dear_return, ROLE_RETURN | PROBE_IS_STEPPED } };
	uint64_t offsets[ARRAY_LENGTH(probes)];
	struct uprobe_target target;

	for (size_t index = 0; index < ARRAY_LENGTH(probes); index++) {
		struct function_probe_key key = { (uintptr_t)probes[index].code,
						  (uint64_t)getpid() };
		struct function_probe probe = { .name = FUNCTION_NAME_CALIBRATION,
						.roles = probes[index].roles };

		offsets[index] = own_code_offset(key.address);
		if (bpf_map_update_elem(watcher_map(watcher, "function_probes"), &key, &probe,
					BPF_ANY))
			return error_from_errno(error, "write a BPF map");
	}
	target = function_programs_target(watcher, getpid(), getpid(), own_file);
	return uprobes_add(uprobes, &target, offsets, NULL, ARRAY_LENGTH(offsets), error);
}

int function_costs_measure(const struct watcher *watcher, double trap_nanos[2], struct error *error)
{
	int own_file = own_code_open(error), result;
	struct uprobes uprobes = { 0 };

	if (own_file < 0)
		return -1;
	result = probe_own_code(watcher, own_file, &uprobes, error);
	if (result == 0) {
		trap_nanos[0] = median_nanos(spanbpf_cheap_entry) / 2;
		trap_nanos[1] = median_nanos(spanbpf_dear_entry) / 2;
		if (!watcher_globals(watcher)->function_nodes)
			result = error_set(
				error,
				"BPF saw no hit of a test uprobe; use a kernel whose uprobes work");
	}
	uprobes_release(&uprobes);
	close(own_file);
	return result;
}
