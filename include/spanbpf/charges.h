/* SPDX-License-Identifier: MIT */
/*
 * What BPF charges to the span that a thread is in. The kernel does not name paths here. It names
 * a place: the address of the span's node or, for a thread that has passed no site since the
 * attach, of its first free frame. The loader knows which path each stands for.
 */
#ifndef SPANBPF_CHARGES_H
#define SPANBPF_CHARGES_H

#define CHARGE_PLACES_MAX 262144
#define CHARGE_THREADS_MAX 65536
#define CHARGE_PROCESSES_MAX 4096
/* A byte for each PID modulo this, so that other processes' events cost one load. */
#define CHARGE_FILTER_BYTES 4096

/* In struct spanbpf_frame. */
#define FRAME_BYTES 32
#define FRAME_NODE_OFFSET 24

enum charge {
	CHARGE_BLOCKED_NANOS,
	CHARGE_RUN_QUEUE_NANOS,
	CHARGE_VOLUNTARY_SWITCHES,
	CHARGE_INVOLUNTARY_SWITCHES,
	CHARGE_MINOR_FAULTS,
	CHARGE_MAJOR_FAULTS,
	CHARGE_KINDS
};

struct place {
	uint64_t pid;
	uint64_t address; /* 0: none */
};

struct charges {
	uint64_t amounts[CHARGE_KINDS];
	uint64_t settled_nanos; /* absences that began before this are in the amounts */
};

/* A thread that is off its CPU. It cannot change its place meanwhile. */
struct absence {
	struct place place;
	uint64_t since_nanos; /* CLOCK_MONOTONIC; 0 while it is on a CPU */
	uint64_t charge;      /* blocked, or on a run queue */
};

/* The programs' global variables, which the loader maps. */
struct charge_globals {
	uint64_t lost_events;
	unsigned char filter[CHARGE_FILTER_BYTES];
};

#endif
