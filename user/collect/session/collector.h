/* SPDX-License-Identifier: MIT */
/*
 * The collector keeps a session's tracees attached, and takes the snapshots that bring their
 * counters into the accumulator. It drives the engine and the causes in the right order.
 */
#ifndef SPANBPF_COLLECT_SESSION_COLLECTOR_H
#define SPANBPF_COLLECT_SESSION_COLLECTOR_H

#include "collect/session/parts.h"

struct collector;

/* The parts must outlive the collector. */
struct collector *collector_new(struct session_parts *parts, struct error *error);
/* Detaches from every tracee. */
void collector_free(struct collector *collector);

/* Attaches, and takes the baseline. The collector owns the tracee, even on failure. */
int collector_attach(struct collector *collector, struct tracee *tracee, enum code_need need,
		     enum arrival arrival, struct error *error);
/* Turns on the runtime that an attached tracee has gained, and takes another baseline. */
int collector_attach_runtime(struct collector *collector, struct tracee *tracee,
			     enum arrival arrival, struct error *error);
/* The tracee must be attached. */
bool collector_covers_children(const struct collector *collector, const struct tracee *tracee);
/* Whether every tracee has a runtime that is turned on by a lease. */
bool collector_is_leased(const struct collector *collector);
size_t collector_programs_seen(const struct collector *collector);

/* Each of these returns NULL if there is no such tracee. */
struct tracee *collector_find(const struct collector *collector, pid_t pid);
struct tracee *collector_find_new_code(const struct collector *collector);

/* Readable when a check is wanted at once: a tracee has ended, or events are piling up. */
int collector_descriptor(const struct collector *collector);
/* Keeps the tracees attached, and notices those that have ended. */
int collector_check(struct collector *collector, bool is_routine, struct error *error);
/* After a check: takes the kernel's events and the last of ended tracees, as cheaply as it can. */
int collector_catch_up(struct collector *collector, struct error *error);
/* Brings the accumulator up to date, and lets go of the tracees that have ended. */
int collector_snapshot(struct collector *collector, struct error *error);
/* The moment of the last snapshot of any kind. */
struct instant collector_last_moment(const struct collector *collector);

#endif
