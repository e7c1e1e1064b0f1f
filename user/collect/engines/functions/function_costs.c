/* SPDX-License-Identifier: MIT */
/* What a probe of --func costs here, with its real BPF program. */
#include "base/now.h"
#include "collect/engines/functions/function_probes.h"
#include "collect/kernel/calibrate.h"
#include "collect/kernel/watcher.h"

#include <bpf/bpf.h>
#include <math.h>
#include <unistd.h>

#define ROUNDS 15
#define CALLS_A_ROUND 40

/* Each has an entry and a return to probe. The kernel emulates the first's entry. */
void spanbpf_cheap_entry(void), spanbpf_cheap_return(void), spanbpf_dear_entry(void),
	spanbpf_dear_return(void);

#if defined(__x86_64__)
#define CHEAP_INSTRUCTION "nop"
#define DEAR_INSTRUCTION "mov %rdi, %rax"
#define RETURN_ROLES (ROLE_RETURN | PROBE_IS_STEPPED)
#else
#define CHEAP_INSTRUCTION "b 1f\n1:"
#define DEAR_INSTRUCTION "mov x0, x1"
#define RETURN_ROLES ROLE_RETURN
#endif

__asm__(".pushsection .text\n"
	".balign 16\n"
	".globl spanbpf_cheap_entry, spanbpf_cheap_return, spanbpf_dear_entry, spanbpf_dear_return\n"
	".hidden spanbpf_cheap_entry, spanbpf_cheap_return, spanbpf_dear_entry, spanbpf_dear_return\n"
	"spanbpf_cheap_entry: " CHEAP_INSTRUCTION "\n"
	"spanbpf_cheap_return: ret\n"
	"spanbpf_dear_entry: " DEAR_INSTRUCTION "\n"
	"spanbpf_dear_return: ret\n"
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

static int probe_own_code(const struct watcher *watcher, const struct modules *modules,
			  struct uprobes *uprobes, struct error *error)
{
	const struct {
		void (*code)(void);
		uint32_t roles;
	} places[] = { { spanbpf_cheap_entry, ROLE_ENTRY },
		       { spanbpf_cheap_return, RETURN_ROLES },
		       { spanbpf_dear_entry, ROLE_ENTRY | PROBE_IS_STEPPED },
		       { spanbpf_dear_return, RETURN_ROLES } };
	const struct module *own = modules_find(modules, (uintptr_t)spanbpf_cheap_entry);
	uint64_t offsets[ARRAY_LENGTH(places)];
	struct uprobe_target target;

	if (!own)
		return error_set(error,
				 "cannot find spanbpf's own code in /proc/self/maps; mount /proc");
	for (size_t index = 0; index < ARRAY_LENGTH(places); index++) {
		struct function_probe_key key = { (uintptr_t)places[index].code,
						  (uint64_t)getpid() };
		struct function_probe probe = { FUNCTION_NAME_CALIBRATION, places[index].roles, 0 };

		offsets[index] = key.address - own->start + own->offset;
		if (bpf_map_update_elem(watcher_map(watcher, "function_probes"), &key, &probe,
					BPF_ANY))
			return error_from_errno(error, "write a BPF map");
	}
	target = function_probes_target(watcher, getpid(), getpid(), own->descriptor);
	return uprobes_add(uprobes, &target, offsets, ARRAY_LENGTH(offsets), error);
}

int function_probes_calibrate(const struct watcher *watcher, double trap_nanos[2],
			      struct error *error)
{
	bool is_return_cheap = !(RETURN_ROLES & PROBE_IS_STEPPED);
	struct process_handle self;
	struct mapping_list mappings = { 0 };
	struct modules modules = { 0 };
	struct uprobes uprobes = { 0 };
	int result = process_open(&self, getpid(), error) ||
		     mapping_list_require(&mappings, &self, error) ||
		     modules_refresh(&modules, &self, &mappings, error) < 0 ||
		     probe_own_code(watcher, &modules, &uprobes, error);

	if (result == 0) {
		double cheap = median_nanos(spanbpf_cheap_entry),
		       dear = median_nanos(spanbpf_dear_entry);

		trap_nanos[1] = is_return_cheap ? dear - cheap / 2 : dear / 2;
		trap_nanos[0] = fmax(0, is_return_cheap ? cheap / 2 : cheap - dear / 2);
		if (!watcher_globals(watcher)->function_nodes)
			result = error_set(
				error,
				"BPF saw no hit of a test uprobe; use a kernel whose uprobes work");
	}
	uprobes_release(&uprobes);
	modules_release(&modules);
	mapping_list_release(&mappings);
	process_close(&self);
	return result ? -1 : 0;
}
