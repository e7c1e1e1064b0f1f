/* SPDX-License-Identifier: MIT */
/*
 * A session profiles one or more programs into one tree, and cuts that tree into windows. It is all
 * that the commands and the agent see of collecting. It never waits for a program.
 */
#ifndef SPANBPF_COLLECT_SESSION_SESSION_H
#define SPANBPF_COLLECT_SESSION_SESSION_H

#include "collect/arrival.h"
#include "collect/options.h"
#include "os/process.h"
#include "profile/loss.h"
#include "profile/profile.h"

struct session;

/* Fails if some of the options cannot work together. */
int session_check_options(const struct session_options *options, struct error *error);
/* Whether a session with these options can profile a program that has no runtime. */
bool session_reads_code(const struct session_options *options);
/* Whether --slow or --why, added to these options, would show single calls. */
bool session_could_record_slow_calls(const struct session_options *options);

/*
 * Checks the machine, loads BPF and calibrates. The first window starts now, or again when a
 * program is added with ARRIVAL_NAMED.
 */
struct session *session_new(const struct session_options *options, struct error *error);
/* Detaches from every program. */
void session_free(struct session *session);

/* Returns 1 if the process's program is being profiled, 0 if it has no runtime (yet), or -1. */
int session_add(struct session *session, const struct process_id *id, enum arrival arrival,
		struct error *error);
/* The same, for a process that the caller has only just heard of, and does not keep. */
int session_add_pid(struct session *session, pid_t pid, enum arrival arrival, struct error *error);
bool session_has(const struct session *session, pid_t pid);
size_t session_programs_seen(const struct session *session);
/* Counts one loss in the current window. */
int session_lose(struct session *session, enum loss_cause cause, struct error *error);
struct warnings *session_warnings(struct session *session);

/* Readable when session_check is wanted at once: a program has ended, or events are piling up. */
int session_descriptor(const struct session *session);
/*
 * Keeps the programs attached, and takes the last counts of those that have ended. Call it often.
 */
int session_check(struct session *session, struct error *error);
/* Takes a snapshot, and gives the number of calls since the start. */
int session_count_calls(struct session *session, uint64_t *calls, struct error *error);
/* Ends the window and starts the next. The profile is valid until the next call on the session. */
struct profile *session_end_window(struct session *session, bool last, struct error *error);
/*
 * After the last window: fails if something that the user named, such as a function, was not found.
 */
int session_check_result(const struct session *session, struct error *error);

#endif
