/* SPDX-License-Identifier: MIT */
/*
 * The loader's reading of this very process's arena, with no kernel part: the test raises the
 * semaphore itself. A cycle is a nanosecond unless the test says otherwise.
 */
#ifndef TESTS_OBSERVER_H
#define TESTS_OBSERVER_H

#include "collect/arena/arena_reader.h"
#include "collect/arena/idle_stacks.h"
#include "paths.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct observer {
	struct process_handle process;
	struct arena_view view;
	struct capture capture;
	struct arena_reader *reader;
	struct idle_stacks idle;
	struct accumulator *accumulator;
	struct ledger *ledger;
	double cycles_per_nano;
	struct error error;
};

static inline void observer_check(struct observer *observer, int result)
{
	if (result) {
		fprintf(stderr, "%s\n", observer->error.message);
		abort();
	}
}

static inline void observer_snapshot(struct observer *observer, enum arena_snapshot_kind kind,
				     uint64_t now)
{
	struct error *error = &observer->error;
	const struct arena_snapshot snapshot = { .view = &observer->view,
						 .capture = &observer->capture,
						 .kind = kind,
						 .cycles_per_nano = observer->cycles_per_nano,
						 .accumulator = observer->accumulator,
						 .ledger = observer->ledger };

	accumulator_begin_snapshot(observer->accumulator);
	observer_check(observer, capture_take(&observer->capture, &observer->view, now, error));
	observer_check(observer, arena_reader_apply(observer->reader, &snapshot, error));
	observer_check(observer,
		       idle_stacks_apply(&observer->idle, &observer->process, &snapshot, error));
}

static inline void observer_open(struct observer *observer)
{
	observer_check(observer, process_open(&observer->process, getpid(), &observer->error));
	observer->accumulator = accumulator_new(false, &observer->error);
	observer->ledger = ledger_new(false, &observer->error);
	observer->reader = arena_reader_new(&observer->error);
	observer_check(observer, !observer->accumulator || !observer->ledger || !observer->reader);
}

static inline void observer_attach(struct observer *observer, uint64_t now)
{
	*observer = (struct observer){
		.view = { (char *)spanbpf_process.header, spanbpf_runtime.layout, UINT32_MAX,
			  false },
		.cycles_per_nano = 1,
	};
	/*
	 * The loader has a mapping of its own. In this one, a slot is claimed before it is opened.
	 */
	if (mprotect(spanbpf_process.header, spanbpf_runtime.layout.bytes,
		     PROT_READ | PROT_WRITE) != 0)
		abort();
	observer_open(observer);
	spanbpf_semaphores = 1;
	spanbpf_process.control->attach_cycles = now;
	observer_snapshot(observer, ARENA_BASELINE, now);
}

static inline void observer_detach(struct observer *observer)
{
	spanbpf_semaphores = 0;
	SPANBPF_SPAN("falls idle");
	idle_stacks_release(&observer->idle);
	arena_reader_free(observer->reader);
	ledger_free(observer->ledger);
	capture_release(&observer->capture);
	accumulator_free(observer->accumulator);
	process_close(&observer->process);
}

/* Ends a window at `now`. Its values stand until the next call. */
static inline const struct profile *observer_window(struct observer *observer, uint64_t now)
{
	accumulator_next_window(observer->accumulator);
	observer_snapshot(observer, ARENA_RUNNING, now);
	observer_check(observer,
		       accumulator_finish_window(observer->accumulator, &observer->error));
	return accumulator_window(observer->accumulator);
}

#endif
