/* SPDX-License-Identifier: MIT */
/* What BPF tells the loader of forks, execs and exits. Include the fixed-width types first. */
#ifndef SPANBPF_PROCESS_EVENTS_H
#define SPANBPF_PROCESS_EVENTS_H

#define PROCESS_RECORDS_MAX 32768
#define PROCESS_LOSS_COUNTERS 512U
#define PROCESS_RING_BYTES 262144

enum process_event_kind {
	PROCESS_EVENT_EXEC,
	PROCESS_EVENT_FORK,  /* by a process that is followed, and not covered */
	PROCESS_EVENT_KILL,  /* a signal has ended a process whose record is not kept */
	PROCESS_EVENT_OTHER, /* renamed, or moved to a cgroup */
};

/* A process that is followed. Its children inherit the record. */
struct process_record {
	uint32_t set_id;  /* chosen by the loader */
	uint32_t is_kept; /* if set, the loader deletes it; else it ends with the process */
	/*
	 * Non-zero while a session counts the program's children by itself. The loader chooses the
	 * number, children inherit it, and an exec clears it.
	 */
	uint32_t cover;
	uint32_t status; /* as wait gives it, once the process has ended */
	uint32_t is_oom; /* the OOM killer chose it */
	/* The last thread to take a signal such as SIGSEGV, by its id in its own namespace. */
	uint32_t fault_tid;
};

struct process_event {
	uint32_t pid; /* as the loader sees it */
	uint32_t kind;
	struct process_record record; /* from just before the event; zeros if there is none */
};

#endif
