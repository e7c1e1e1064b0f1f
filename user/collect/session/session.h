/* SPDX-License-Identifier: MIT */
/* Collects windows from one or more programs into one tree. It never waits for them. */
#ifndef SPANBPF_COLLECT_SESSION_SESSION_H
#define SPANBPF_COLLECT_SESSION_SESSION_H

#include "collect/options.h"
#include "profile/loss.h"
#include "profile/profile.h"

#include <sys/types.h>

/* How a program came to the session's notice. */
enum arrival {
	ARRIVAL_NAMED,	   /* by the user, before the first window */
	ARRIVAL_ANNOUNCED, /* it is waiting, before its first span */
	ARRIVAL_FOUND,	   /* it was running before the session began */
	ARRIVAL_EXEC, /* it replaced the named one or comes of it; its first calls were missed */
	ARRIVAL_DESCENDANT, /* it was found under `run`, and its first calls were missed */
};

struct session;

/* Checks the machine, loads BPF and calibrates. The first window starts now, or at a NAMED add. */
struct session *session_new(const struct session_options *options, struct error *error);
/* Detaches. */
void session_free(struct session *session);

/* 1 if the program that `pid` runs is now profiled, 0 if it has no arena (yet), or -1. */
int session_add(struct session *session, pid_t pid, enum arrival arrival, struct error *error);
bool session_has(const struct session *session, pid_t pid);
size_t session_programs_seen(const struct session *session);
int session_lose(struct session *session, enum loss_cause cause, struct error *error);

/* Fails if a pattern of --func has matched nothing in any program. */
int session_check_functions(const struct session *session, struct error *error);
struct warnings *session_warnings(struct session *session);

/* Readable when session_check is wanted at once: a program has ended, or events are piling up. */
int session_descriptor(const struct session *session);
/* Takes the last of programs that have ended, and keeps the others attached. Call it often. */
int session_check(struct session *session, struct error *error);

/* The calls seen since the start, brought up to date. */
int session_count_calls(struct session *session, uint64_t *calls, struct error *error);

/* Ends the window and starts the next. The profile is good until the session's next call. */
struct profile *session_end_window(struct session *session, bool last, struct error *error);

#endif
