/* SPDX-License-Identifier: MIT */
#include "collect/session/trial.h"

#include "collect/kernel/bpf_watcher.h"
#include "collect/session/engine_table.h"

int trial_load_programs(struct error *error)
{
	struct watcher_request request = { .watches = WATCH_SCHED | WATCH_SYSCALLS | WATCH_FAULTS |
						      WATCH_SLOW | WATCH_STACKS,
					   .sample_nanos = NANOS_PER_SECOND };

	for (const struct engine_type *const *row = engine_table; *row; row++) {
		struct warnings warnings = { 0 };
		struct watcher *watcher;

		request.engine = (*row)->programs;
		watcher = bpf_watcher_new(&request, &warnings, error);
		if (!watcher)
			return -1;
		watcher->type->free(watcher);
		if (warnings.count)
			return error_set(error, "%s", warnings.items[0].message);
	}
	return 0;
}
