/* SPDX-License-Identifier: MIT */
#include "collect/kernel/probe_links.h"

#include "collect/kernel/machine.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

int probe_links_attach(const struct probe_programs *programs, pid_t tid, int file,
		       const struct probe_offsets *offsets, struct bpf_link *links[PROBE_KINDS],
		       struct error *error)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	/*
	 * Attaches leave before enter, so that BPF never sees a span begin whose end it could miss.
	 */
	for (int probe = PROBE_KINDS - 1; probe >= 0; probe--) {
		struct bpf_uprobe_opts options = { .sz = sizeof(options),
						   .ref_ctr_offset = offsets->semaphore[probe] };

		if (!programs->on[probe])
			continue;
		links[probe] = bpf_program__attach_uprobe_opts(programs->on[probe], tid, path,
							       offsets->code[probe], &options);
		if (!links[probe])
			return error_set(error,
					 "the kernel refused a uprobe (%s); " MACHINE_BPF_REMEDY,
					 strerror(errno));
	}
	return 0;
}
