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

/*
 * Checks the machine, loads BPF and calibrates. The first window starts now, or again when a
 * program is added with ARRIVAL_NAMED.
 */
struct session *session_new(const struct session_options *options, struct error *error);
/* Detaches from every program. */
void session_free(struct session *session);

enum added {
	ADD_FAILED = -1,
	NOT_ADDED, /* it has no runtime, or none yet */
	ADDED_ALONE,
	ADDED_WITH_CHILDREN, /* each child that it forks is counted too, and need not be added */
};

/* Starts to profile the process's program, unless the session does so already. */
enum added session_add(struct session *session, const struct process_id *id, enum arrival arrival,
		       struct error *error);
/* The same, for a process that the caller has only just heard of, and does not keep. */
enum added session_add_pid(struct session *session, pid_t pid, enum arrival arrival,
			   struct error *error);
/* Whether the process is a tracee. Most children are counted without being one. */
bool session_has(const struct session *session, pid_t pid);
/* Whether a tracee's children are neither counted with it nor announce themselves to `run`. */
bool session_misses_forks(const struct session *session, pid_t pid);
/* Whether a later session of the same series would take over each program at one exact call. */
bool session_can_hand_over(const struct session *session);
/* For such a session: its first window starts now, and keeps what it has counted so far. */
void session_date_window_from_now(struct session *session);
size_t session_programs_seen(const struct session *session);
/* Counts one loss in the current window. */
int session_lose(struct session *session, enum loss_cause cause, struct error *error);
struct warnings *session_warnings(struct session *session);
/* Says that the session goes without BPF for lack of rights, and what root would add. Or NULL. */
const char *session_notice(const struct session *session);
bool session_uses_bpf(const struct session *session);

/* Readable when session_check is wanted at once: a program has ended, or events are piling up. */
int session_descriptor(const struct session *session);
/*
 * Keeps the programs attached, and takes the last counts of those that have ended. Call it often.
 */
int session_check(struct session *session, struct error *error);
/* Takes a snapshot, and gives the number of calls since the start. */
int session_count_calls(struct session *session, uint64_t *calls, struct error *error);
/* Says when the window will be ended, on CLOCK_MONOTONIC, so that slow work does not delay that. */
void session_expect_window_end(struct session *session, int64_t nanos);
/* Ends the window and starts the next. The profile is valid until the next call on the session. */
struct profile *session_end_window(struct session *session, bool last, struct error *error);
/*
 * After the last window: fails if something that the user named, such as a function, was not found.
 */
int session_check_result(const struct session *session, struct error *error);

#endif
