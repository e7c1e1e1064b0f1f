/* SPDX-License-Identifier: MIT */
#include "collect/kernel/probe_links.h"

#include "collect/kernel/machine.h"
#include "collect/kernel/uprobes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct bpf_program *find_multi(const struct bpf_object *object, const char *name)
{
	char whole[64];

	snprintf(whole, sizeof(whole), "%s_multi", name);
	return bpf_object__find_program_by_name(object, whole);
}

void probe_programs_enable(struct bpf_object *object, const char *name)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, name), true);
	bpf_program__set_autoload(find_multi(object, name), uprobes_have_multi_links());
	bpf_program__set_expected_attach_type(find_multi(object, name), ATTACH_UPROBE_MULTI);
}

static struct bpf_program *if_loaded(struct bpf_program *program)
{
	return bpf_program__autoload(program) ? program : NULL;
}

void probe_programs_set(struct probe_programs *programs, enum probe probe,
			const struct bpf_object *object, const char *name)
{
	programs->on[probe] = if_loaded(bpf_object__find_program_by_name(object, name));
	programs->multi[probe] = if_loaded(find_multi(object, name));
}

uint32_t probe_programs_mask(const struct probe_programs *programs)
{
	uint32_t mask = 0;

	for (int probe = 0; probe < PROBE_KINDS; probe++)
		mask |= (uint32_t)(programs->on[probe] != NULL) << probe;
	return mask;
}

/* A multi-uprobe link needs fewer rights and closes sooner, but only through the main thread. */
static bool link_one(struct probe_link *link, const struct probe_programs *programs,
		     const struct probe_target *target, int probe)
{
	struct bpf_uprobe_opts options = { .sz = sizeof(options),
					   .ref_ctr_offset = target->offsets.semaphore[probe] };
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", target->file);
	*link = (struct probe_link){ NULL, -1 };
	if (programs->multi[probe] && target->tid == target->pid)
		link->multi = uprobes_link_many(bpf_program__fd(programs->multi[probe]), path,
						target->pid, &target->offsets.code[probe],
						&target->offsets.semaphore[probe], 1);
	else
		link->perf = bpf_program__attach_uprobe_opts(programs->on[probe],
							     target->tid ? target->tid : -1, path,
							     target->offsets.code[probe], &options);
	return link->perf || link->multi >= 0;
}

int probe_links_attach(struct probe_links *links, const struct probe_programs *programs,
		       const struct probe_target *target, struct error *error)
{
	/* Attaches leave before enter, so that BPF never sees a span begin whose end it could miss.
	 */
	for (int probe = PROBE_KINDS - 1; probe >= 0; probe--) {
		if (!programs->on[probe])
			continue;
		if (link_one(&links->links[probe], programs, target, probe))
			links->probes |= 1U << probe;
		else if (errno == EMFILE)
			return error_from_errno(error, "open a uprobe");
		else
			return error_set(error,
					 "the kernel refused a uprobe (%s); " MACHINE_BPF_REMEDY,
					 strerror(errno));
	}
	return 0;
}

static void close_link(void *item)
{
	struct probe_link *link = item;

	if (link->perf)
		bpf_link__destroy(link->perf);
	else
		close(link->multi);
}

void probe_links_close(struct probe_links *links, struct closer *closer)
{
	for (int probe = 0; probe < PROBE_KINDS; probe++)
		if (links->probes >> probe & 1)
			closer_add(closer, close_link, &links->links[probe], sizeof(*links->links));
	links->probes = 0;
}
