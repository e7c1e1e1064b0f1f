/* SPDX-License-Identifier: MIT */
/* What BPF tells the loader of forks, execs and exits. Include the fixed-width types first. */
#ifndef SPANBPF_PROCESS_EVENTS_H
#define SPANBPF_PROCESS_EVENTS_H

#define PROCESS_RECORDS_MAX 32768
#define PROCESS_RING_BYTES 65536

enum process_event_kind {
	PROCESS_EVENT_EXEC,
	PROCESS_EVENT_FORK,  /* by a process that is followed */
	PROCESS_EVENT_OTHER, /* renamed, or moved to a cgroup */
};

/* PIDs are as the loader sees them. */
struct process_event {
	uint32_t pid, kind;
};

/* A process that is followed. Its children inherit the record. */
struct process_record {
	uint32_t set_id;  /* chosen by the loader */
	uint32_t is_kept; /* if set, the loader deletes it; else it ends with the process */
	uint32_t status;  /* as wait gives it, once the process has ended */
	uint32_t is_oom;  /* the OOM killer chose it */
	/* The last thread to take a signal such as SIGSEGV, by its id in its own namespace. */
	uint32_t fault_tid;
};

#endif
