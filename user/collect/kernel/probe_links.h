/* SPDX-License-Identifier: MIT */
/* Attaches BPF programs to a runtime's probes: to its stubs, or to its USDT probes. */
#ifndef SPANBPF_COLLECT_KERNEL_PROBE_LINKS_H
#define SPANBPF_COLLECT_KERNEL_PROBE_LINKS_H

#include "base/error.h"
#include "code/files/code_file.h"
#include "collect/kernel/closer.h"

#include <spanbpf/probes.h>

#include <stdbool.h>
#include <sys/types.h>

struct bpf_link;
struct bpf_object;
struct bpf_program;

/* The programs for each probe. `on` is NULL for a probe that is to stay off. */
struct probe_programs {
	struct bpf_program *on[PROBE_KINDS];
	struct bpf_program *multi[PROBE_KINDS]; /* NULL if the kernel has no multi-uprobe links */
};

/* These take the name that PROBE_PROGRAMS was given. The first comes before the load. */
void probe_programs_enable(struct bpf_object *object, const char *name);
void probe_programs_set(struct probe_programs *programs, enum probe probe,
			const struct bpf_object *object, const char *name);
/* Returns a bit for each probe that has a program. */
uint32_t probe_programs_mask(const struct probe_programs *programs);

struct probe_target {
	int file; /* the offsets are in this */
	/* The links last only as long as this thread of the process. Zeros mean every process. */
	pid_t pid, tid;
	struct probe_offsets offsets;
};

/* Start with all zeros. */
struct probe_links {
	uint32_t probes; /* a bit for each that has a link */
	struct probe_link {
		struct bpf_link *perf; /* or NULL, for a multi-uprobe link */
		int multi;
	} links[PROBE_KINDS];
};

/* Call probe_links_close even on failure. */
int probe_links_attach(struct probe_links *links, const struct probe_programs *programs,
		       const struct probe_target *target, struct error *error);
/* With a closer, returns before the kernel has removed the uprobes. */
void probe_links_close(struct probe_links *links, struct closer *closer);

#endif
